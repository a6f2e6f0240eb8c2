//! How an IPC handle of arena memory leads another process to that memory.
//!
//! Drivers share mapped memory only as a file descriptor, and a handle is 64 plain bytes. So the
//! handle is a [`Ticket`], for which a thread of the exporter's gives the descriptor over a Unix
//! socket. `pidfd_getfd` would need no thread, but most systems allow it only to a debugger.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use krec_capture::{Address, Range, Size};
use parking_lot::Mutex;
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::lifecycle;
use crate::recorder::Export;

/// How long either side waits for the other, which may have been stopped.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAGIC: u64 = u64::from_le_bytes(*b"krec-ipc");

/// `CUipcMemHandle`, and `hipIpcMemHandle_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IpcHandle([u8; 64]);

/// What krec's handles say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ticket {
    /// Names the exporter's socket.
    office: u64,
    /// Names the buffer there. It is random, so only a process that was given it can ask.
    secret: u64,
    /// The size of the mapping that the descriptor stands for.
    pub mapping: Size,
    /// The buffer, with its offset in that mapping for an address.
    pub buffer: Range,
    /// How far into the buffer the exported pointer lies.
    pub offset: Size,
}

struct Office {
    name: u64,
    pid: u32,
    listener: RawFd,
    exports: HashMap<u64, Weak<Export>>,
}

static OFFICE: Mutex<Option<Office>> = Mutex::new(None);

fn address_of(office: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("krec-ipc-{office:016x}"))
}

fn random() -> io::Result<u64> {
    let mut bytes = [0; 8];
    retry_on_intr(|| rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty()))?;
    Ok(u64::from_le_bytes(bytes))
}

/// Offers `memory` to other processes for as long as the result lives.
pub fn offer(memory: OwnedFd) -> io::Result<Arc<Export>> {
    fcntl_setfd(&memory, FdFlags::CLOEXEC)?;
    let mut office = OFFICE.lock();
    let office = match &mut *office {
        Some(office) if office.pid == std::process::id() => office,
        other => other.insert(open_office()?),
    };
    let export = Arc::new(Export { office: office.name, secret: random()?, memory });
    office.exports.retain(|_, export| export.strong_count() > 0);
    office.exports.insert(export.secret, Arc::downgrade(&export));
    Ok(export)
}

fn open_office() -> io::Result<Office> {
    let name = random()?;
    let listener = UnixListener::bind_addr(&address_of(name)?)?;
    let descriptor = listener.as_raw_fd();
    // SAFETY: the handler waits for no lock, and allocates nothing.
    unsafe { libc::pthread_atfork(None, None, Some(let_go_in_child)) };
    lifecycle::spawn(move || {
        for asker in listener.incoming() {
            match asker {
                Ok(asker) => answer(&asker)
                    .unwrap_or_else(|error| log::info!("an IPC handle was not opened: {error}")),
                // The program has closed the socket.
                Err(error) if error.raw_os_error().is_some_and(is_final) => return,
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    })?;
    Ok(Office { name, pid: std::process::id(), listener: descriptor, exports: HashMap::new() })
}

/// A forked worker would keep the memory from being freed. Its descriptors stay taken, by nothing.
extern "C" fn let_go_in_child() {
    let Some(mut guard) = OFFICE.try_lock() else { return };
    let Some(office) = guard.take().map(ManuallyDrop::new) else { return };
    let exports = office.exports.values().filter_map(Weak::upgrade).map(ManuallyDrop::new);
    // SAFETY: these descriptors are krec's, and the child uses none of them.
    unsafe {
        let nothing = libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
        for descriptor in exports.map(|it| it.memory.as_raw_fd()).chain([office.listener]) {
            libc::dup3(nothing, descriptor, libc::O_CLOEXEC);
        }
        libc::close(nothing);
    }
}

fn is_final(error: i32) -> bool {
    matches!(error, libc::EBADF | libc::ENOTSOCK | libc::EINVAL)
}

fn answer(mut asker: &UnixStream) -> io::Result<()> {
    let user = net::sockopt::socket_peercred(asker)?.uid;
    if user != rustix::process::geteuid() && !user.is_root() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut secret = [0; 8];
    asker.set_read_timeout(Some(TIMEOUT))?;
    asker.read_exact(&mut secret)?;
    let find = |office: &Office| office.exports.get(&u64::from_le_bytes(secret))?.upgrade();
    let export = OFFICE.lock().as_ref().and_then(find).ok_or(io::ErrorKind::NotFound)?;
    let (fds, mut space) =
        ([export.memory.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    net::sendmsg(asker, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

impl Ticket {
    /// For the pointer `address` into `buffer`, which lies in the `mapping` that is on offer.
    pub fn new(export: &Export, mapping: Range, buffer: Range, address: Address) -> Self {
        Self {
            office: export.office,
            secret: export.secret,
            mapping: mapping.size,
            buffer: Range::new(Address((buffer.start - mapping.start).0), buffer.size),
            offset: address - buffer.start,
        }
    }

    /// The fifth word stays 0. HIP reads a size there, and so refuses the handle where krec is not
    /// loaded (`hipIpcOpenMemHandle` in clr's hip_memory.cpp).
    pub fn to_handle(self) -> IpcHandle {
        let Self { office, secret, mapping, buffer, offset } = self;
        let words = [MAGIC, office, secret, mapping.0, 0, buffer.start.0, buffer.size.0, offset.0];
        IpcHandle(std::array::from_fn(|at| words[at / 8].to_le_bytes()[at % 8]))
    }

    /// `None` for a handle of the driver's, or one that is damaged.
    pub fn from_handle(handle: &IpcHandle) -> Option<Self> {
        let words = std::array::from_fn(|at| u64::from_le_bytes(handle.0.as_chunks().0[at]));
        let [MAGIC, office, secret, mapping, 0, start, size, offset] = words else { return None };
        let (buffer, is_whole) =
            (Range::new(Address(start), Size(size)), start.checked_add(size)? <= mapping);
        let (mapping, offset) = (Size(mapping), Size(offset));
        (is_whole && offset < buffer.size).then_some(Self {
            office,
            secret,
            mapping,
            buffer,
            offset,
        })
    }

    /// Whether both are for one buffer.
    pub fn is_for_same(&self, other: &Self) -> bool {
        (self.office, self.secret) == (other.office, other.secret)
    }

    /// Whether this process made it.
    pub fn is_own(&self) -> bool {
        let is_here = |it: &Office| it.name == self.office && it.pid == std::process::id();
        OFFICE.lock().as_ref().is_some_and(is_here)
    }

    /// Asks the exporter for the memory.
    pub fn redeem(&self) -> io::Result<OwnedFd> {
        let office = UnixStream::connect_addr(&address_of(self.office)?)?;
        // Once the exporter has ended, anyone can take its socket's name.
        let (user, owner) =
            (rustix::process::geteuid(), net::sockopt::socket_peercred(&office)?.uid);
        if owner != user && !user.is_root() {
            return Err(io::Error::other("its exporter is another user's"));
        }
        office.set_read_timeout(Some(TIMEOUT))?;
        retry_on_intr(|| net::send(&office, &self.secret.to_le_bytes(), SendFlags::NOSIGNAL))?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::CMSG_CLOEXEC;
        retry_on_intr(|| {
            net::recvmsg(&office, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)
        })?;
        let memory = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        memory.ok_or_else(|| io::Error::other("its exporter has freed it"))
    }
}
