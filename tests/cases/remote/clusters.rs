//! `--via` through a real sshd and a real Slurm, which `tests/tools/cluster` runs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use krec_test_tools::{skip, tool};

use super::sweeps::{SWEEP, is_whole, outlives_a_killed_machine};
use super::*;

/// The daemons, which end when this is dropped.
struct Cluster(Child);

impl Cluster {
    /// Puts the clients in the lab's folder `kind`. `None` if the case is skipped.
    fn start(lab: &Lab, kind: &str) -> Option<Self> {
        lab.needs_simulator();
        let tool = tool(kind)?;
        let probe = lab.command("unshare").args(["--map-root-user", "--net", "true"]).output();
        if !probe.is_ok_and(|probe| probe.status.success()) {
            skip("this user cannot make namespaces with `unshare`");
            return None;
        }
        prepare(lab);
        fs::create_dir(lab.path(kind)).unwrap();
        let mut command = lab.command(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/cluster"));
        command.arg(kind).arg(tool).arg(lab.path(kind));
        let mut cluster =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(cluster.0.stdout.take().unwrap()).lines().next();
        assert_eq!(line.transpose().unwrap().as_deref(), Some("ready"), "{kind} did not start");
        Some(cluster)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // This closes its stdin first.
        self.0.wait().unwrap();
    }
}

/// Binary data goes both ways, and only once. A sweep survives one of two far ends.
fn works_through(lab: &Lab, command: &str) {
    let recording = lab.record("shapes unstrided", "");
    with_ballast(lab, &recording, "large", &noise(1, 4 << 20));
    let first = sent(via(lab, command, "replay large --verify").exits(0));
    let run = via(lab, command, "replay large --json --verify --grid 3 --save-output");
    assert!(sent(run.exits(1)) < first / 100, "{first} bytes at first: {run}");
    let there = run.json::<Value>()[0]["output"].as_str().unwrap().to_owned();
    let here = lab.krec("replay large --json --grid 3 --save-output").exits(0).json::<Value>();
    let [here, there] = [here[0]["output"].as_str().unwrap(), &there]
        .map(|it| files_in(&lab.path(it)).into_values().collect::<Vec<_>>());
    assert!(here == there);
    let missing = via(lab, command, "replay large --remote-krec /absent/krec");
    missing.exits(3).says(&["No such file"]).says_once(&[command, "--remote-krec"]);
    outlives_a_killed_machine(lab, &recording, command);
}

#[apply(on_cuda)]
fn through_sshd(lab: &Lab) {
    let Some(_cluster) = Cluster::start(lab, "ssh") else { return };
    let login = format!("echo Welcome; PATH={}", lab.variable("PATH").unwrap().display());
    fs::write(lab.path("ssh/.bashrc"), login).unwrap();
    works_through(lab, "ssh/ssh node");
    assert!(!packs(&lab.path("ssh/.cache/krec-chunks")).is_empty());
    via(lab, "ssh/ssh stranger@node", "replay large").exits(3).says(&["Permission denied"]);
}

#[apply(on_cuda)]
fn through_slurm(lab: &Lab) {
    let Some(_cluster) = Cluster::start(lab, "slurm") else { return };
    works_through(lab, "slurm/srun --ntasks=1");
    via(lab, "slurm/srun --unbuffered", "replay large --verify --save-output").exits(0);
    via(lab, "slurm/srun --ntasks=2", "replay large").exits(3).says(&["several tasks"]);

    // One of these gets the node, and the other would wait for it for ever.
    let whole = "slurm/srun --exclusive --ntasks=1";
    let mut tune = lab.krec_command(&format!("tune large {SWEEP} --journal journal"));
    let run = Run::of(tune.args(["--via", whole, "--via", whole]));
    is_whole(&run.exits(0).says(&[whole, "had not answered"]).json());

    let part = "$SLURM_ARRAY_TASK_ID";
    let task = format!("krec tune large {SWEEP} --shard {part}/2 --journal j{part} >part-{part}");
    let mut sbatch = lab.command(lab.path("slurm/sbatch"));
    Run::of(sbatch.args(["--wait", "--array=0-1", "--wrap", &task])).exits(0);
    is_whole(&lab.krec("tune --merge part-0 part-1 --json").exits(0).json());
}
