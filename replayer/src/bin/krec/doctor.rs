//! `krec doctor`.

use crate::exit::{Exit, Failure};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let _ = &arguments.json;
    Err(Failure::usage("this build cannot doctor yet"))
}
