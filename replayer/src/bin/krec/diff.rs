//! `krec diff`.

use crate::exit::{Exit, Failure};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: crate::choose::Choice,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    arguments.choice.one()?;
    Err(Failure::usage("this build cannot diff yet"))
}
