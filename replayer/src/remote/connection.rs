//! The near end: runs the command, sends it requests and chunks, and says how it has failed.

use std::io::{self, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use krec_capture::store::{CHUNK_SIZE, Hash};
use krec_capture::{Size, printable};
use rustix::process::{Pid, Signal, kill_process};

use super::offer::Offer;
use super::wire::{self, Frame, Reply, Request, VERSION, out_of_turn};
use super::{REMOTE_VERB, Route, Talk, Trouble};
use crate::progress::Progress;
use crate::{Error, Result};

/// How long a command may take to end, once its streams are closed.
const PATIENCE: Duration = Duration::from_secs(10);
const MOMENT: Duration = Duration::from_millis(50);

pub struct Connection {
    route: Route,
    child: Child,
    input: Counted,
    /// Until the far end has answered, a thread has the output.
    greeting: Option<Receiver<(io::Result<String>, Output)>>,
    output: Option<Output>,
}

type Output = BufReader<ChildStdout>;

struct Counted {
    pipe: Option<ChildStdin>,
    sent: Size,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.pipe.as_mut().ok_or(ErrorKind::BrokenPipe)?.write(bytes)?;
        self.sent += Size(written as u64);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection {
    /// The command keeps this process's stderr, for its own errors and for what a kernel prints.
    pub fn open(route: &Route) -> Result<Self> {
        let mut command = Command::new(&route.words[0]);
        command.args(&route.words[1..]).arg(&route.krec).arg(REMOTE_VERB);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| Error::Machine(format!("cannot run `{route}`: {error}")))?;
        let input = Counted { pipe: child.stdin.take(), sent: Size::ZERO };
        let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (tell, greeting) = mpsc::channel();
        thread::spawn(move || drop(tell.send((wire::read_greeting(&mut output), output))));
        Ok(Self { route: route.clone(), child, input, greeting: Some(greeting), output: None })
    }

    /// Waits a moment for the far end's first answer, and says whether that has come.
    pub fn has_answered(&mut self) -> Result<bool> {
        let Some(awaited) = &self.greeting else { return Ok(true) };
        let Ok((greeting, output)) = awaited.recv_timeout(MOMENT) else { return Ok(false) };
        (self.greeting, self.output) = (None, Some(output));
        let route = &self.route;
        match greeting {
            Ok(version) if version == VERSION => self.begin().map(|()| true),
            Ok(version) => Err(Error::Machine(format!(
                "`{route}` leads to krec {}, and this is {VERSION}; install the same on both, or \
                 name it with --remote-krec",
                printable(&version, 40)
            ))),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(self.explain(&error)),
            Err(_) => Err(self.explain_silence()),
        }
    }

    fn begin(&mut self) -> Result<()> {
        let cache = self.route.cache.clone().map(Into::into);
        let request = Request::Begin { cache, cache_limit: self.route.cache_limit };
        match self.ask(&request, &Offer::default()) {
            Ok(_) => Ok(()),
            Err(Trouble::Broken(error)) => Err(self.explain(&error)),
            Err(Trouble::Refused(error) | Trouble::Abandoned(error)) => Err(error),
        }
    }

    /// `None` until the far end has answered.
    pub fn sent(&self) -> Option<Size> {
        self.greeting.is_none().then_some(self.input.sent)
    }

    /// Sends `request`, then whatever the far end wants of `offer`, and returns its reply.
    pub fn ask(&mut self, request: &Request, offer: &Offer) -> Talk<Reply> {
        wire::write_message(&mut self.input, request)?;
        let (mut progress, mut unreadable) = (None, None);
        loop {
            let Frame::Message(reply) = self.receive()? else { return Err(out_of_turn().into()) };
            match (reply, unreadable.take()) {
                (_, Some(error)) => return Err(Trouble::Refused(error)),
                (Reply::Failed(error), _) => return Err(Trouble::Refused(self.blame(error))),
                (Reply::Want { chunks, left }, _) => {
                    let bar = progress.get_or_insert_with(|| Progress::bytes("sending", left));
                    unreadable = self.supply(&chunks, offer, bar)?;
                    if chunks.iter().map(|&(_, length)| length as u64).sum::<u64>() >= left.0 {
                        progress = None;
                    }
                }
                (reply, _) => return Ok(reply),
            }
        }
    }

    /// Sends `chunks`, up to one that cannot be read, and returns why it cannot.
    fn supply(
        &mut self,
        chunks: &[(Hash, usize)],
        offer: &Offer,
        progress: &Progress,
    ) -> io::Result<Option<Error>> {
        if chunks.iter().any(|&(_, length)| length > CHUNK_SIZE) {
            return Err(wire::garbled("it asks for a chunk that is too large"));
        }
        for &(hash, length) in chunks {
            let mut chunk = vec![0; length];
            if let Err(error) = offer.read(hash, &mut chunk).ok_or_else(out_of_turn)? {
                wire::write_message(&mut self.input, &Request::Withdraw)?;
                return Ok(Some(error.into()));
            }
            wire::write_chunk(&mut self.input, &chunk)?;
            progress.advance(length as u64);
        }
        Ok(None)
    }

    pub fn receive(&mut self) -> io::Result<Frame<Reply>> {
        wire::read(self.output.as_mut().ok_or(ErrorKind::UnexpectedEof)?)
    }

    /// An error of the far end's, saying which machine it is about.
    pub fn blame(&self, error: Error) -> Error {
        match error {
            Error::Machine(message) => Error::Machine(format!("via `{}`: {message}", self.route)),
            other => other,
        }
    }

    /// Ends the command, after its stream has failed with `error`.
    pub fn explain(&mut self, error: &io::Error) -> Error {
        let (ending, route) = (ending(self.end()), &self.route);
        Error::Machine(match error.kind() {
            ErrorKind::InvalidData => format!("the stream of `{route}` is garbled: {error}"),
            _ => format!("`{route}` {ending} before its work was done"),
        })
    }

    fn explain_silence(&mut self) -> Error {
        let (status, route) = (self.end(), &self.route);
        let advice = match status.and_then(|status| status.code()) {
            // A shell gives 126 or 127. srun gives 2, ENOENT, as does a krec without the verb.
            Some(2 | 126 | 127) => format!(
                "; if `{}` there is missing or older, name another with --remote-krec",
                route.krec.display()
            ),
            _ => String::new(),
        };
        Error::Machine(format!("`{route}` {} before krec answered{advice}", ending(status)))
    }

    /// `None` if it had to be killed.
    fn end(&mut self) -> Option<ExitStatus> {
        self.input.pipe = None;
        if self.greeting.take().is_some() {
            // An srun that waits in the queue reads nothing. This signal makes it withdraw its job.
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        }
        // The far end has its last words read, lest the command complain of a broken pipe.
        if let Some(output) = self.output.take() {
            thread::spawn(|| io::copy(&mut io::Read::take(output, 1 << 20), &mut io::sink()));
        }
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            match self.child.try_wait() {
                Ok(None) => thread::sleep(Duration::from_millis(2)),
                ended => return ended.ok().flatten(),
            }
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
        None
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.end();
    }
}

fn ending(status: Option<ExitStatus>) -> String {
    status.map_or("closed its streams".into(), |status| format!("ended with {status}"))
}
