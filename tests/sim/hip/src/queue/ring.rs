//! One queue: takes its packets in order, and reports their faults as the hardware does.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use krec_sim_gfx::{Access, Cause, Dispatch, Progress};

use super::packet::{self, Packet};
use super::signal::Signal;
use crate::abi::{CreateQueue, MemoryException};
use crate::config::CONFIG;
use crate::memory::{self, ADDRESS_END, PAGE, View};
use crate::topology::Device;
use crate::{event, process};

/// Wave instructions that a kernel runs before the other queues get their turn.
const BUDGET: u64 = 50_000;

/// How long a new kernel lies in its queue, so that a host which does not wait is ahead of it.
const HOLD: Duration = Duration::from_micros(300);

// Offsets in `amd_queue_t`, from `amd_hsa_queue.h`.
const WRITE_INDEX: u64 = 56;
const READ_INDEX: u64 = 128;
const INACTIVE_SIGNAL: u64 = 192;

// The error codes that ROCr's `amd_aql_queue.cpp` expects in that signal.
const INVALID_PACKET: u64 = 0x20;
const APERTURE_VIOLATION: u64 = 0x2000_0000;
const ILLEGAL_INSTRUCTION: u64 = 0x4000_0000;
const TRAP: u64 = 0x8000_0000;

pub enum Step {
    Worked,
    /// A kernel may start after this time.
    Held(Duration),
    Idle,
    MemoryFault,
}

struct Running {
    packet: Packet,
    start: u64,
    dispatch: Dispatch,
}

pub struct Ring {
    pub active: bool,
    device: Device,
    /// The address of the `amd_queue_t`.
    queue: u64,
    base: u64,
    slots: u64,
    next: u64,
    /// Each write index beyond `next` that has been seen, and when.
    arrivals: VecDeque<(u64, Instant)>,
    /// Since when the next packet has had nothing to wait for.
    ready_since: Option<Instant>,
    running: Option<Running>,
}

impl Ring {
    pub fn new(device: Device, wanted: &CreateQueue) -> crate::Result<Self> {
        let (size, queue) =
            (u64::from(wanted.ring_size), wanted.read_pointer.wrapping_sub(READ_INDEX));
        require!(size.is_power_of_two() && size >= packet::SIZE, EINVAL, "a ring of {size} bytes");
        require!(wanted.write_pointer == queue.wrapping_add(WRITE_INDEX), EINVAL, "no amd_queue_t");
        Ok(Self {
            active: true,
            device,
            queue,
            base: wanted.ring,
            slots: size / packet::SIZE,
            next: 0,
            arrivals: VecDeque::new(),
            ready_since: None,
            running: None,
        })
    }

    /// Does one slice of work, if there is any.
    pub fn step(&mut self) -> Step {
        if !self.active {
            return Step::Idle;
        }
        let mut view = View::new(self.device);
        let Some(mut running) = self.running.take() else {
            return self.begin(&view).unwrap_or_else(|cause| self.fail(&view, &cause, &cause));
        };
        match running.dispatch.run(&mut view, BUDGET) {
            Ok(Progress::Paused) => {
                self.running = Some(running);
                Step::Worked
            }
            Ok(Progress::Finished) => self
                .retire(&view, &running.packet, running.start)
                .unwrap_or_else(|cause| self.fail(&view, &cause, &cause)),
            Err(fault) => self.fail(&view, &fault.cause, &fault),
        }
    }

    fn begin(&mut self, view: &View) -> Result<Step, Cause> {
        let written = view.word(self.queue + WRITE_INDEX, Access::Read)?.load(SeqCst);
        if written > self.arrivals.back().map_or(self.next, |arrival| arrival.0) {
            self.arrivals.push_back((written, Instant::now()));
        }
        let Some(&(_, arrived)) = self.arrivals.front() else { return Ok(Step::Idle) };
        let address = self.base + self.next % self.slots * packet::SIZE;
        let Some(packet) = Packet::read(view, address)? else { return Ok(Step::Idle) };
        if !packet.is_ready(view)? {
            return Ok(Step::Idle);
        }
        let Some(launch) = packet.launch(self.queue, self.next) else {
            return self.retire(view, &packet, process::clock());
        };
        let ready = *self.ready_since.get_or_insert_with(Instant::now);
        let due = (arrived + HOLD).max(ready + CONFIG.delay);
        if let Some(time) = due.checked_duration_since(Instant::now()) {
            return Ok(Step::Held(time));
        }
        if CONFIG.trace {
            let (kernel, grid, block) =
                (launch.kernel_object, launch.grid_size, launch.workgroup_size);
            say!(
                "{:?} runs {kernel:#x} on {grid:?} work-items in groups of {block:?}",
                self.device
            );
        }
        process::LAUNCHES.fetch_add(1, Relaxed);
        self.ready_since = None;
        self.running =
            Some(Running { packet, start: process::clock(), dispatch: Dispatch::new(launch) });
        Ok(Step::Worked)
    }

    /// Gives the slot back to the host, and tells it that the packet is done.
    fn retire(&mut self, view: &View, packet: &Packet, start: u64) -> Result<Step, Cause> {
        let header = view.word(packet.address, Access::Write)?;
        header.store(header.load(SeqCst) & !0xffff | u64::from(packet::INVALID), SeqCst);
        self.next += 1;
        self.arrivals.retain(|arrival| arrival.0 > self.next);
        view.word(self.queue + READ_INDEX, Access::Write)?.store(self.next, SeqCst);
        if let Some(signal) = packet.completion() {
            signal.complete(view, start)?;
        }
        Ok(Step::Worked)
    }

    /// Stops the queue for good. The packet never completes.
    fn fail(&mut self, view: &View, cause: &Cause, description: &dyn std::fmt::Display) -> Step {
        say!("fault on device {}: {description}", self.device.index());
        self.active = false;
        let code = match *cause {
            Cause::BadAddress { address, access } if address < ADDRESS_END => {
                let present = memory::space().is_present(self.device, address);
                event::report(MemoryException {
                    not_present: (!present || access == Access::Read).into(),
                    read_only: (present && access == Access::Write).into(),
                    no_execute: (present && access == Access::Execute).into(),
                    imprecise: 0,
                    // The hardware reports only the page.
                    address: address / PAGE * PAGE,
                    gpu_id: self.device.gpu_id(),
                    error_type: 0,
                });
                return Step::MemoryFault;
            }
            Cause::BadAddress { .. }
            | Cause::Misaligned(_)
            | Cause::LdsOverrun { .. }
            | Cause::ScratchOverrun { .. } => APERTURE_VIOLATION,
            Cause::Trap(_) => TRAP,
            Cause::InvalidDispatch(_) => INVALID_PACKET,
            _ => ILLEGAL_INSTRUCTION,
        };
        let handle = view.word(self.queue + INACTIVE_SIGNAL, Access::Read);
        let signal = handle.ok().and_then(|handle| Signal::new(handle.load(SeqCst)));
        if signal.is_none_or(|signal| signal.change(view, |_| code).is_err()) {
            say!("the queue has no signal by which to tell the runtime");
            std::process::abort();
        }
        Step::Idle
    }
}
