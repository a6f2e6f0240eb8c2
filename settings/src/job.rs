//! Works out a process's place in a parallel job from its launcher's variables.

/// Each launcher's variables for the rank and the number of ranks. One that is started by another
/// comes first: torchrun under srun inherits Slurm's variables, which then describe torchrun.
const LAUNCHERS: [(&str, &str); 6] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PALS_LOCAL_SIZE"),
    // Unlike SLURM_NTASKS, this is unset in a batch script that runs one program by itself.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

/// A process's place in its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    /// Its rank; 0 outside a job.
    pub rank: u32,
    /// Whether the job has other ranks.
    pub has_peers: bool,
}

impl Job {
    /// The job of this process.
    pub fn current() -> Self {
        Self::from(|name| std::env::var(name).ok()?.trim().parse().ok())
    }

    fn from(variable: impl Fn(&str) -> Option<u32>) -> Self {
        let found = LAUNCHERS.iter().find_map(|(rank, size)| variable(rank).zip(variable(size)));
        let (rank, size) = found.unwrap_or((0, 1));
        Self { rank, has_peers: size > 1 || rank > 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(variables: &[(&str, u32)]) -> Job {
        Job::from(|name| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| *value))
    }

    #[test]
    fn the_innermost_launcher_names_the_rank() {
        let srun = [("SLURM_PROCID", 1), ("SLURM_STEP_NUM_TASKS", 2)];
        let torchrun = [("RANK", 9), ("WORLD_SIZE", 16)];
        assert_eq!(job(&srun), Job { rank: 1, has_peers: true });
        assert_eq!(job(&[srun, torchrun].concat()), Job { rank: 9, has_peers: true });
    }

    #[test]
    fn a_stray_rank_variable_is_no_job() {
        assert_eq!(job(&[("RANK", 3)]), Job { rank: 0, has_peers: false });
    }
}
