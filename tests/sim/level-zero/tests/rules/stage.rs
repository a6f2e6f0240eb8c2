//! Builds the scenes and their images, and plays them under `scripts/sim level-zero`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use krec_test_tools::tool;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules");
pub const BUILT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/level-zero-scenes");

static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let (oneapi, headers) = (tool("oneapi")?, tool("ze-headers")?);
    for image in ["kernels", "importer", "exporter"] {
        let [source, bitcode] = [format!("{SOURCES}/{image}.cl"), format!("{image}.bc")];
        let flags = ["-cl-std=CL2.0", "-target", "spir64", "-O1", "-c", "-emit-llvm", &source];
        run(in_folder(oneapi.join("bin/compiler/clang")).args(flags)).passes();
        run(in_folder(oneapi.join("bin/compiler/llvm-spirv")).arg(bitcode)).passes();
    }
    let mut cc = in_folder("cc");
    let files = ["props", "memory", "work", "modules", "faults", "tables"];
    cc.args(files.map(|file| format!("{SOURCES}/{file}.c")));
    cc.args(["-Wall", "-Werror", "-pthread", "-o", "scenes", "-isystem"])
        .arg(headers.join("usr/include"));
    // With lazy binding it also starts on the old loader.
    cc.arg(oneapi.join("lib/libze_loader.so"))
        .args(["-ldl", "-Wl,--allow-shlib-undefined,-z,lazy"]);
    run(&mut cc).passes();
    Some(Path::new(BUILT).join("scenes"))
});

/// A command that runs in the folder of what is built.
pub fn in_folder(program: impl AsRef<Path>) -> Command {
    fs::create_dir_all(BUILT).expect("the folder can be made");
    let mut command = Command::new(program.as_ref());
    command.current_dir(BUILT);
    command
}

pub fn script(switches: &[(&str, &str)]) -> Command {
    let mut script = in_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../scripts/sim"));
    script.envs(switches.iter().copied()).arg("level-zero");
    script
}

/// The simulated device, with one loader and one number of drivers.
pub struct Stage {
    pub scenes: &'static Path,
    /// Taken once, since the script takes longer than most scenes.
    environment: Vec<(String, String)>,
}

pub fn usual() -> Option<&'static Stage> {
    static USUAL: LazyLock<Option<Stage>> = LazyLock::new(|| Stage::new(&[]));
    USUAL.as_ref()
}

impl Stage {
    pub fn new(switches: &[(&str, &str)]) -> Option<Self> {
        let scenes = PROGRAM.as_deref()?;
        let listing = run(script(switches).args(["env", "-0"])).succeeds();
        let pairs = listing.split('\0').filter_map(|pair| pair.split_once('='));
        let environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Some(Self { scenes, environment })
    }

    pub fn command(&self, program: impl AsRef<Path>, switches: &[(&str, &str)]) -> Command {
        let mut command = in_folder(program);
        command.envs(self.environment.iter().cloned()).envs(switches.iter().copied());
        command
    }

    pub fn play(&self, scene: &str, switches: &[(&str, &str)]) -> Played {
        run(self.command(self.scenes, switches).arg(scene))
    }
}

#[derive(Debug)]
pub struct Played {
    status: ExitStatus,
    pub stdout: String,
    stderr: String,
}

pub fn run(command: &mut Command) -> Played {
    let output = command.output().expect("the command starts");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    Played { status: output.status, stdout, stderr }
}

impl Played {
    /// Gives stdout.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// Gives stdout. The simulator must have complained of the calls that the scene announced as
    /// wrong, and said nothing else.
    #[track_caller]
    pub fn passes(self) -> String {
        let wrong =
            self.stdout.lines().filter_map(|line| line.strip_prefix("wrong: ")?.split('(').next());
        let said =
            self.stderr.lines().filter_map(|line| line.strip_prefix("level-zero simulator: "));
        let calls = said
            .map(|line| line.strip_prefix("complaint: ").and_then(|rest| rest.split(':').next()));
        assert!(wrong.map(Some).eq(calls), "{self:#?}");
        self.succeeds()
    }

    #[track_caller]
    pub fn exits(self, code: i32, message: &str) {
        assert!(self.status.code() == Some(code) && self.stderr.contains(message), "{self:#?}");
    }

    /// Gives stdout.
    #[track_caller]
    pub fn dies(self, signal: i32) -> String {
        assert!(self.status.signal() == Some(signal), "{self:#?}");
        self.stdout
    }
}
