//! What the two ends say to each other, and how it is framed.
//!
//! The far end speaks first, with a greeting line. After that the ends take turns, in frames:
//! a kind, the length and CRC-32 of the body, the body, and a newline. `srun` holds back output
//! until a line ends.

use std::ffi::OsString;
use std::io::{self, BufRead, ErrorKind, Read, Write};

use krec_capture::store::{Blob, CHUNK_SIZE, Hash};
use krec_capture::{Descriptor, Size};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::session::{About, Attempt, Tried};
use crate::{Error, Options, Outcome};

pub const GREETING: &str = "krec is listening, version ";
/// Both ends must have the same. The protocol's number rises with any change to the messages.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 1)");
/// The most that is read in search of the greeting.
const CHATTER_LIMIT: u64 = 1 << 20;
const MESSAGE_LIMIT: usize = 64 << 20;
const MESSAGE: u8 = b'M';
const CHUNK: u8 = b'C';

/// From the near end.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The first one, and only that.
    Begin {
        cache: Option<OsString>,
        cache_limit: Size,
    },
    Replay(Box<Task>),
    /// Starts a session, with these images.
    Open(Box<Task>, Vec<Option<crate::Code>>),
    Run {
        session: u64,
        attempts: Vec<Attempt>,
    },
    Close {
        session: u64,
    },
    /// In the place of a chunk that cannot be read. No more of them follow.
    Withdraw,
}

/// From the far end.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done,
    Failed(Error),
    /// The near end answers with a frame for each, and goes on waiting for its reply.
    Want {
        chunks: Vec<(Hash, usize)>,
        left: Size,
    },
    /// If it has an output, `File`s follow, and then `Done`.
    Replayed(Box<Outcome>),
    Opened {
        session: u64,
        about: Box<About>,
    },
    Ran(Vec<Tried>),
    /// `Known`, `Zeros` or a frame follows for each of its chunks.
    File {
        name: String,
        size: Size,
    },
    /// A chunk that the capture has.
    Known(Hash),
    /// This many chunks of zeros.
    Zeros(u64),
}

/// A capture, and what to do with it. The far end opens none of the paths in it.
#[derive(Serialize, Deserialize)]
pub struct Task {
    /// The capture, then the file of each image, then that of each expectation.
    pub inputs: Vec<Input>,
    pub options: Options,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    /// The user's path, for messages.
    pub name: String,
    /// Without one it is a plain file, of one blob.
    pub descriptor: Option<Descriptor>,
    pub blobs: Vec<Blob>,
}

pub enum Frame<M> {
    Message(M),
    Chunk(Vec<u8>),
}

pub fn garbled(how: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, how)
}

pub fn out_of_turn() -> io::Error {
    garbled("a message came out of turn")
}

/// Skips what a login script prints, and returns the far end's version.
pub fn read_greeting(from: &mut impl BufRead) -> io::Result<String> {
    let mut from = from.take(CHATTER_LIMIT);
    for line in from.by_ref().split(b'\n') {
        match String::from_utf8_lossy(&line?).split_once(GREETING) {
            Some(("", version)) if !version.ends_with('\r') => return Ok(version.into()),
            Some(_) => return Err(garbled("its lines are changed, as by a terminal or --label")),
            None => {}
        }
    }
    match from.limit() {
        0 => Err(garbled("it printed 1 MiB, and none of it came from krec")),
        _ => Err(ErrorKind::UnexpectedEof.into()),
    }
}

pub fn write_message(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    if body.len() > MESSAGE_LIMIT {
        return Err(garbled("a message is larger than 64 MiB"));
    }
    write(to, MESSAGE, &body)
}

pub fn write_chunk(to: &mut impl Write, chunk: &[u8]) -> io::Result<()> {
    write(to, CHUNK, chunk)
}

fn write(to: &mut impl Write, kind: u8, body: &[u8]) -> io::Result<()> {
    let [length, check] = [body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    to.write_all(&[&[kind][..], &length, &check, body, b"\n"].concat())?;
    to.flush()
}

pub fn read<M: DeserializeOwned>(from: &mut impl Read) -> io::Result<Frame<M>> {
    let mut head = [0; 9];
    from.read_exact(&mut head[..1])?;
    let limit = match head[0] {
        MESSAGE => MESSAGE_LIMIT,
        CHUNK => CHUNK_SIZE,
        _ => return Err(garbled("something else writes to it, or it has several tasks")),
    };
    from.read_exact(&mut head[1..])?;
    let [length, check] =
        [1, 5].map(|at| u32::from_le_bytes(std::array::from_fn(|i| head[at + i])));
    if length as usize > limit {
        return Err(garbled("a frame is larger than its limit"));
    }
    let mut body = vec![0; length as usize + 1];
    from.read_exact(&mut body)?;
    if body.pop() != Some(b'\n') || crc32fast::hash(&body) != check {
        return Err(garbled("a frame does not match its checksum"));
    }
    match head[0] {
        CHUNK => Ok(Frame::Chunk(body)),
        _ => (serde_json::from_slice(&body).map(Frame::Message))
            .map_err(|error| garbled(&format!("the two ends are different builds: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damage_to_a_frame_passes() {
        let mut frame = Vec::new();
        write_chunk(&mut frame, b"a\nb\0c").unwrap();
        assert!(matches!(read::<Reply>(&mut &frame[..]), Ok(Frame::Chunk(it)) if it == b"a\nb\0c"));
        for at in 0..frame.len() {
            assert!(read::<Reply>(&mut &frame[..at]).is_err(), "cut at {at}");
            let mut damaged = frame.clone();
            damaged[at] ^= 0x10;
            assert!(read::<Reply>(&mut &damaged[..]).is_err(), "changed at {at}");
        }
    }

    #[test]
    fn an_endless_stream_is_not_read_to_its_end() {
        for kind in [MESSAGE, CHUNK] {
            let error = read::<Reply>(&mut io::repeat(kind)).err().unwrap();
            assert!(error.to_string().contains("limit"));
        }
        let error = read_greeting(&mut io::BufReader::new(io::repeat(b'y'))).unwrap_err();
        assert!(error.to_string().contains("1 MiB"));
    }
}
