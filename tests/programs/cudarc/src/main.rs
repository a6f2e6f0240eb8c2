//! Numbers an array through cudarc, which finds the driver with `dlopen` and `dlsym`.

use std::env;
use std::error::Error;
use std::fs;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

const COUNT: u32 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let blocks = env::args().nth(1).ok_or("usage: cudarc BLOCKS")?.parse()?;
    let ptx = fs::read_to_string(env::current_exe()?.with_file_name("images/arrays.ptx"))?;

    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let number = context.load_module(ptx.into())?.load_function("number")?;
    let mut data = stream.clone_htod(&[20_i64; COUNT as usize])?;
    let shape =
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: `number` takes an array of 64-bit integers, a first value and the array's length.
    unsafe {
        stream.launch_builder(&number).arg(&mut data).arg(&10_i64).arg(&COUNT).launch(shape)
    }?;

    let values = stream.clone_dtoh(&data)?;
    if !values.iter().copied().eq(10..10 + i64::from(COUNT)) {
        return Err("the array is not numbered from 10".into());
    }
    println!("sum {}", values.iter().sum::<i64>());
    Ok(())
}
