//! A search of one's own: the fewest blocks with which a captured kernel still gives its answer.
//!
//! ```sh
//! cargo run --example search -- krec-out/saxpy-0-3f2a9c01d4e7.json
//! ```

use std::env;
use std::error::Error;

use krec_capture::Capture;
use krec_replay::session::{Attempt, Verdict};
use krec_replay::{Options, Replayer, WORKER_VERB, Worker};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().collect();
    let capture = match &arguments[1..] {
        // This program is its own worker, and so needs no `krec` command.
        [verb, .., capture] if verb == WORKER_VERB => {
            match krec_replay::serve(capture.as_ref())? {}
        }
        [capture] => Capture::open(capture.as_ref())?,
        _ => return Err("name one capture".into()),
    };
    let worker = Worker::new(env::current_exe()?);
    let mut session = worker.session(&capture, &Options::new(&capture), &[None])?;
    println!("on {}", session.about().device.name);

    let mut shape = capture.descriptor.shape;
    let (mut too_few, mut enough) = (0, shape.grid.0[0]);
    while enough - too_few > 1 {
        let blocks = too_few.midpoint(enough);
        shape.grid.0[0] = blocks;
        let tried = session.run(&[Attempt::new(shape)])?.remove(0);
        println!("{shape}: {:?}, {:?} ns", tried.verdict, tried.time_ns);
        match tried.verdict {
            Verdict::Ok => enough = blocks,
            _ => too_few = blocks,
        }
    }
    println!("the fewest blocks: {enough}");
    Ok(())
}
