//! The vendors that the cases run on, and how they differ.

/// Whose GPU a test runs on, and with which runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's.
    Cuda,
    /// AMD's, with ROCm 6.3 or later.
    Hip,
    /// AMD's, with a ROCm whose virtual memory is missing or broken: 5.2 on the simulated device.
    Hip5,
}

impl Vendor {
    pub(crate) const COUNT: usize = 3;

    /// Its name in `scripts/sim`, in `tests/programs` and in a capture's `api`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip | Self::Hip5 => "hip",
        }
    }

    /// Whether krec can serve allocations at fixed addresses.
    pub fn has_arena(self) -> bool {
        self != Self::Hip5
    }

    /// Whether a program goes on after a kernel's fault. ROCr's fault handler aborts it.
    pub fn survives_faults(self) -> bool {
        self == Self::Cuda
    }

    /// Whether a thread may still launch while the process exits. ROCm frees what it would use.
    pub fn survives_launches_at_exit(self) -> bool {
        self == Self::Cuda
    }

    /// What `scripts/sim` needs to be told.
    pub(crate) fn simulator_settings(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Cuda | Self::Hip => &[],
            Self::Hip5 => &[("SIM_ROCM", "5.2")],
        }
    }

    /// The tools without which the simulated device does not start.
    pub(crate) fn simulator_tools(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &[],
            Self::Hip => &["rocm5", "rocm6"],
            Self::Hip5 => &["rocm5"],
        }
    }

    /// The tools without which `program` is not built.
    pub(crate) fn tools_for(self, program: &str) -> &'static [&'static str] {
        match (self, program) {
            (Self::Cuda, "openmp") => &["llvm", "cuda12"],
            (Self::Cuda, _) => &["cuda13"],
            (Self::Hip | Self::Hip5, _) => &["rocm5"],
        }
    }
}
