//! The `krec` command: reads the command line, and hands it to the file of its verb.

mod choose;
mod exit;
mod list;
mod nothing_captured;
mod outcome_text;
mod record;
mod replay;
mod shim_path;
mod supervise;
mod tolerances;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use exit::{Exit, Failure};

/// Records one GPU kernel launch from an unmodified program, and runs it again alone.
#[derive(Parser)]
#[command(name = "krec", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Run a program under the recorder
    Record(record::Arguments),
    /// List captures, in launch order
    List(list::Arguments),
    /// Run captured launches again, in their own shape or another
    Replay(Box<replay::Arguments>),
    /// Print where libkrec.so is, for LD_PRELOAD
    ShimPath,
    #[command(name = krec_replay::WORKER_VERB, hide = true)]
    Worker { capture: PathBuf },
}

fn main() -> ExitCode {
    let result = parse().and_then(|cli| match cli.verb {
        Verb::Record(arguments) => record::run(arguments),
        Verb::List(arguments) => list::run(&arguments),
        Verb::Replay(arguments) => replay::run(&arguments),
        Verb::ShimPath => shim_path::run(),
        Verb::Worker { capture } => {
            let Err(error) = krec_replay::serve(&capture);
            Err(Failure::usage(format!("the worker cannot talk to its parent: {error}")))
        }
    });
    ExitCode::from(result.unwrap_or_else(Failure::report) as u8)
}

fn parse() -> Result<Cli, Failure> {
    Cli::try_parse().map_err(|error| {
        if !error.use_stderr()
            || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
        {
            error.exit();
        }
        // clap gives the problem, perhaps a tip, then the usage. The first two make one sentence.
        let text = error.to_string();
        let wanted = |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more");
        let parts = text
            .split("\n\n")
            .filter(wanted)
            .map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
        Failure {
            exit: Exit::Usage,
            message: parts.collect::<Vec<_>>().join("; ").trim_start_matches("error: ").into(),
        }
    })
}
