//! The order in which blocks and threads run, and that none starves.

use krec_sim_ptx::{Grid, Progress};

use crate::device::{Device, module};

/// Each thread takes a ticket, and writes its block and thread there.
const TICKETS: &str = "atom.add.u32 r, [out], 1; mad.wide.u32 d, r, 8, out;
    st.u32 [d+8], %ctaid.x; st.u32 [d+12], %tid.x;";

#[test]
fn every_block_runs_once_but_not_in_ascending_order() {
    for blocks in [2, 8, 21] {
        let mut device = Device::load(&[module("", TICKETS)]);
        let mut order = device.output("k", blocks, 1, 1 + blocks as usize).unwrap().split_off(1);
        assert!(!order.is_sorted(), "{order:?}");
        order.sort();
        assert!(order.into_iter().eq(0..blocks.into()));
    }
}

#[test]
fn slices_do_not_change_the_order_of_threads() {
    let mut device = Device::load(&[module("", &format!("{TICKETS} bar.sync 0; {TICKETS}"))]);
    let (whole, out) = (device.output("k", 10, 40, 801).unwrap(), device.zeros(801));
    let mut grid = Grid::new(device.instance.clone(), device.launch("k", 10, 40, &[out])).unwrap();
    let mut slices = 0;
    while grid.run(&mut device.memory, 7) == Ok(Progress::Running) {
        slices += 1;
    }
    assert!(slices > 100);
    assert_eq!(device.words(out), whole);
}

#[test]
fn an_endless_kernel_yields_and_resumes_on_another_host_thread() {
    let body = "wait: ld.volatile.u32 r, [out]; setp.eq.u32 p, r, 0; @p bra wait;";
    let mut device = Device::load(&[module("", body)]);
    let out = device.zeros(1);
    let mut grid = Grid::new(device.instance.clone(), device.launch("k", 2, 2, &[out])).unwrap();
    assert_eq!(grid.run(&mut device.memory, 10_000), Ok(Progress::Running));
    krec_sim_ptx::Memory::write(&mut device.memory, out, &[1]).unwrap();
    let resumed = std::thread::spawn(move || grid.run(&mut device.memory, 10_000));
    assert_eq!(resumed.join().unwrap(), Ok(Progress::Done));
}

#[test]
fn spinning_starves_no_thread_of_the_block_and_no_earlier_block() {
    // Turns pass downwards through the threads of a block, and upwards through the blocks.
    let body = "sub.u32 r1, 3, %tid.x; mad.lo.u32 r1, %ctaid.x, 4, r1;
        wait: ld.volatile.u32 r, [out]; setp.ne.u32 p, r, r1; @p bra wait; red.add.u32 [out], 1;";
    assert_eq!(Device::load(&[module("", body)]).output("k", 20, 4, 1).unwrap(), [80]);
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_exit() {
    let body = "setp.ge.u32 p, %tid.x, 5; @p nanosleep.u32 1; @p exit;
        bar.red.popc.u32 r, 0, !p; st.u32 [out], r;";
    assert_eq!(Device::load(&[module("", body)]).output("k", 1, 70, 1).unwrap(), [5]);
}

#[test]
fn a_counted_barrier_joins_only_the_warps_that_use_it() {
    let body = ".shared .u32 s; setp.eq.u32 p, %warpid, 0; setp.eq.u32 q, %warpid, 2;
        @p bar.sync 3, 64; @p ld.shared.u32 r, [s]; @p st.u32 [out], r;
        @q nanosleep.u32 1; @q st.shared.u32 [s], 42; @q bar.arrive 3, 64; bar.sync 0;";
    assert_eq!(Device::load(&[module("", body)]).output("k", 1, 96, 1).unwrap(), [42]);
}
