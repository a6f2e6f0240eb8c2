//! Intel's runtimes on the simulated device.

use std::path::{Path, PathBuf};

use krec_test_tools::tool;

use crate::stage::{BUILT, SOURCES, in_folder, run, usual};

fn compile(compiler: &str, flags: &[&str], source: &str) -> Option<PathBuf> {
    let (oneapi, program) = (tool("oneapi")?, Path::new(BUILT).join(source).with_extension(""));
    let mut command = in_folder(oneapi.join("bin").join(compiler));
    command.args(flags).arg(format!("{SOURCES}/{source}")).arg("-o").arg(&program);
    run(command.arg("-O1").arg(format!("-Wl,-rpath,{}/lib", oneapi.display()))).succeeds();
    Some(program)
}

#[test]
fn sycl_runs_with_both_adapters_and_both_kinds_of_list() {
    let Some(stage) = usual() else { return };
    let Some(program) = compile("icpx", &["-fsycl"], "sycl.cpp") else { return };
    for (second, immediate) in [("0", "0"), ("0", "1"), ("1", "1")] {
        let mode = [
            ("SYCL_UR_USE_LEVEL_ZERO_V2", second),
            ("UR_L0_USE_IMMEDIATE_COMMANDLISTS", immediate),
        ];
        let output = run(&mut stage.command(&program, &mode)).passes();
        assert_eq!(output, "Simulated Level Zero device: 10880\n");
    }
}

#[test]
fn openmp_offloads() {
    let (Some(stage), flags) = (usual(), ["-fiopenmp", "-fopenmp-targets=spir64"]) else { return };
    let Some(program) = compile("icx", &flags, "openmp.c") else { return };
    assert_eq!(run(&mut stage.command(program, &[])).passes(), "501500 0\n");
}

#[test]
fn dpnp_launches_with_arguments_on_the_second_adapter() {
    let (Some(stage), Some(dpnp)) = (usual(), tool("dpnp")) else { return };
    let logs = tempfile::tempdir().unwrap();
    let switches = [
        ("SYCL_UR_USE_LEVEL_ZERO_V2", "1"),
        ("ZEL_ENABLE_LOADER_LOGGING", "1"),
        ("ZEL_LOADER_LOGGING_LEVEL", "trace"),
        ("ZEL_LOADER_LOG_DIR", logs.path().to_str().unwrap()),
        ("ZEL_LOADER_LOG_FILE", "log"),
    ];
    let mut python = stage.command(dpnp.join("bin/python"), &switches);
    assert_eq!(run(python.arg(format!("{SOURCES}/arrays.py"))).passes(), "332833500\n");
    let log = std::fs::read(logs.path().join("log")).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("zeCommandListAppendLaunchKernelWithArguments("));
    assert!(!log.contains("zeCommandListAppendLaunchKernel("));
}
