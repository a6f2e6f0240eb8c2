//! Grids, barriers, atomics, calls and waiting, in kernels from hipcc.

use std::sync::LazyLock;

use krec_sim_gfx::{Dispatch, Launch, Progress};

use crate::device::Device;
use crate::toolchain::{assemble, compile};

static BUILDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let builds = [
        "-O0",
        "-O2",
        "-O2 -munsafe-fp-atomics -Xclang -target-feature -Xclang +enable-flat-scratch",
    ];
    builds.into_iter().filter_map(|flags| compile("cooperation.hip", flags)).collect()
});

fn devices() -> impl Iterator<Item = Device<'static>> {
    BUILDS.iter().map(|code| Device::new(code))
}

#[test]
fn every_item_of_a_grid_with_partial_groups_runs_once() {
    let cell = |at: u64| (at % 20) | (at / 20 % 7) << 8 | (at / 140) << 16 | 1 << 24;
    for mut device in devices() {
        let cells = device.allocate(&[0; 20 * 7 * 11]);
        let launch = device.launch("coordinates", [20, 7, 11], [8, 3, 5], &[cells]);
        device.finish(launch).unwrap();
        assert_eq!(device.words(cells), Vec::from_iter((0..20 * 7 * 11).map(cell)));
    }
}

#[test]
fn barriers_order_a_reduction_in_lds() {
    let data = Vec::from_iter((0..768).map(|at| (at * at) << 20));
    let sums = Vec::from_iter(data.chunks(256).flat_map(|group| [group.iter().sum::<u64>(); 256]));
    for mut device in devices() {
        assert_eq!(device.transform("reduce", 768, 256, &data), sums);
    }
}

#[test]
fn lanes_shuffle_and_vote_within_their_wave() {
    let data = Vec::from_iter((0..128).map(|at| at * at + at / 5));
    let exchange = |wave: &[u64]| {
        let votes: u64 = (0..64).map(|lane| u64::from(wave[lane].is_multiple_of(3)) << lane).sum();
        let sum = |lane: usize| wave[lane ^ 5] + wave[9] + wave[63.min(lane + 1)];
        Vec::from_iter((0..64).map(|lane| votes.wrapping_add(sum(lane))))
    };
    let expected = Vec::from_iter(data.chunks(64).flat_map(exchange));
    for mut device in devices() {
        assert_eq!(device.transform("exchange", 128, 128, &data), expected);
    }
}

#[test]
fn atomics_lose_no_update_in_any_address_space() {
    let (sum, xor) = ((0..200).sum::<u64>() << 30, (0..200).fold(0, |xor, i| xor ^ (i * i) << 20));
    let cells = [sum, 99, xor, 200 % 7, 100f32.to_bits().into(), 50f64.to_bits(), 77];
    for mut device in devices() {
        assert_eq!(device.transform("atomics", 200, 200, &[0; 21]), cells.repeat(3));
    }
}

#[test]
fn divergent_indirect_calls_recurse_and_use_the_stack() {
    let data = Vec::from_iter((0..70).map(|at| at % 9));
    let result = |(at, &n): (usize, &u64)| match at % 2 {
        0 => [0, 1, 1, 2, 3, 5, 8, 13, 21][n as usize],
        _ => (3 * n * n).wrapping_neg(),
    };
    let expected = Vec::from_iter(data.iter().enumerate().map(result));
    for mut device in devices() {
        assert_eq!(device.transform("call", 70, 70, &data), expected);
    }
}

#[test]
fn waves_can_wait_for_later_waves_later_groups_and_the_host() {
    for mut device in devices() {
        let flags = device.allocate(&[0; 7]);
        let mut dispatch =
            Dispatch::new(device.launch("relay", [384, 1, 1], [128, 1, 1], &[flags]));
        assert_eq!(dispatch.run(&mut device, 10_000), Ok(Progress::Paused));
        assert_eq!(device.words(flags), [0; 7]);
        device.words(flags)[6] = 1;
        assert_eq!(dispatch.run(&mut device, 1_000_000), Ok(Progress::Finished));
        assert_eq!(device.words(flags), [7, 6, 5, 4, 3, 2, 1]);
    }
}

#[test]
fn new_code_at_an_old_address_is_what_runs() {
    let raise =
        |event| assemble([&*format!("s_mov_b32 m0, {event}; s_sendmsg sendmsg(MSG_INTERRUPT)")]);
    let (Some(old), Some(new)) = (raise(3), raise(4)) else { return };
    let mut device = Device::new(&old);
    device.transform("k0", 1, 1, &[]);
    device.reload(&new);
    device.transform("k0", 1, 1, &[]);
    assert_eq!(device.interrupts, [3, 4]);
}

#[test]
fn a_grid_barrier_holds_every_group_once_its_queue_is_set_up() {
    let setup = "s_mov_b32 m0, 0; v_mov_b32 v2, 2";
    let meet = "ds_gws_barrier v2 gds";
    let count = "v_mov_b32 v1, 1; global_atomic_add v0, v1, s[4:5]";
    let note = "global_load_dword v1, v0, s[4:5]; global_atomic_add v0, v1, s[4:5] offset:8";
    let rounds = format!("{setup}; {count}; {meet}; {note}; {meet}; {count}; {meet}; {note}");
    let Some(code) = assemble([&*format!("{setup}; ds_gws_init v2 gds"), &rounds]) else { return };
    let mut device = Device::new(&code);
    let cells = device.allocate(&[0; 2]);
    let grid = device.launch("k1", [3, 1, 1], [1; 3], &[cells]);
    assert!(device.finish(grid).unwrap_err().to_string().contains("outside a cooperative launch"));
    device.words(cells).fill(0);
    let init = device.launch("k0", [1; 3], [1; 3], &[0]);
    device.finish(Launch { queue_address: grid.queue_address, ..init }).unwrap();
    device.finish(grid).unwrap();
    assert_eq!(device.words(cells), [6, 3 * 3 + 3 * 6]);
}
