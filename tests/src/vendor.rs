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
    /// Intel's.
    LevelZero,
}

impl Vendor {
    pub(crate) const COUNT: usize = 4;

    /// Its name in `scripts/sim`, in `tests/programs` and in a capture's `api`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip | Self::Hip5 => "hip",
            Self::LevelZero => "level-zero",
        }
    }

    /// Whether krec can serve allocations at fixed addresses.
    pub fn has_arena(self) -> bool {
        self != Self::Hip5
    }

    /// Whether a program goes on after a kernel's fault. ROCr's fault handler aborts it.
    pub fn survives_faults(self) -> bool {
        matches!(self, Self::Cuda | Self::LevelZero)
    }

    /// Whether a thread may still launch while the process exits. On ROCm and on Level Zero such a
    /// program sometimes crashes without krec too.
    pub fn survives_launches_at_exit(self) -> bool {
        self == Self::Cuda
    }

    /// Whether copies and fills, the arena's among them, are kernels to the device.
    pub fn copies_with_kernels(self) -> bool {
        matches!(self, Self::Hip | Self::Hip5)
    }

    /// Whether OpenMP allocates the part of an array that lies before a mapped section.
    pub fn pads_array_sections(self) -> bool {
        self == Self::LevelZero
    }

    /// What krec calls the library that it cannot replay without.
    pub fn library(self) -> &'static str {
        match self {
            Self::Cuda => "driver",
            Self::Hip | Self::Hip5 => "HIP runtime",
            Self::LevelZero => "Level Zero",
        }
    }

    /// Flags for a grid that the device refuses, and the number at fault. CUDA limits the blocks
    /// in each dimension, and HIP the threads, to 32 bits. Level Zero takes any count of groups.
    pub fn too_large_grid(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Cuda => Some(("--grid 1,1,70000", "70000")),
            Self::Hip | Self::Hip5 => Some(("--grid 134217729 --block 32", "134217729")),
            Self::LevelZero => None,
        }
    }

    /// Whether the programs' folder has each runtime above the driver. Intel's are too large.
    pub(crate) fn carries_runtimes(self) -> bool {
        self != Self::LevelZero
    }

    /// The variables that every case runs with. An OpenMP program that finds no device would
    /// otherwise pass on the host.
    pub(crate) fn settings(self) -> &'static str {
        match self {
            Self::Cuda | Self::Hip | Self::Hip5 => "OMP_TARGET_OFFLOAD=mandatory",
            Self::LevelZero => {
                "OMP_TARGET_OFFLOAD=mandatory ONEAPI_DEVICE_SELECTOR=level_zero:gpu \
                 ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1"
            }
        }
    }

    /// What `scripts/sim` needs to be told.
    pub(crate) fn simulator_settings(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Cuda | Self::Hip | Self::LevelZero => &[],
            Self::Hip5 => &[("SIM_ROCM", "5.2")],
        }
    }

    /// The tools without which the simulated device does not start.
    pub(crate) fn simulator_tools(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &[],
            Self::Hip => &["rocm5", "rocm6"],
            Self::Hip5 => &["rocm5"],
            Self::LevelZero => &["oneapi"],
        }
    }

    /// The tools without which `program` is not built.
    pub(crate) fn tools_for(self, program: &str) -> &'static [&'static str] {
        match (self, program) {
            (Self::Cuda, "openmp") => &["llvm", "cuda12"],
            (Self::Cuda, _) => &["cuda13"],
            (Self::Hip | Self::Hip5, _) => &["rocm5"],
            (Self::LevelZero, "images/native.zebin") => &["intel-gpu"],
            (Self::LevelZero, _) => &["oneapi", "ze-headers"],
        }
    }
}
