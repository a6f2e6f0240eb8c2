//! `krec tune`.

use crate::exit::{Exit, Failure};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    elsewhere: crate::elsewhere::Elsewhere,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    arguments.elsewhere.all()?;
    Err(Failure::usage("this build cannot tune yet"))
}
