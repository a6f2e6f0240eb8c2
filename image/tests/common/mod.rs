//! What the tests of all vendors use.

pub mod damage;

use std::fs;
use std::process::Command;

use krec_image::{Contents, Global, Kernel, Parameter, Relocation};

/// The file that `command` writes, when given `input` in a file of that name and `-o`.
pub fn output(command: &mut Command, input: Option<(&str, &[u8])>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    if let Some((name, bytes)) = input {
        fs::write(folder.path().join(name), bytes).unwrap();
        command.arg(name);
    }
    let result = command.args(["-o", "output"]).current_dir(&folder).output().unwrap();
    assert!(result.status.success(), "{command:?}: {}", String::from_utf8_lossy(&result.stderr));
    fs::read(folder.path().join("output")).unwrap()
}

/// In order of name, since formats order them differently.
pub fn sorted(mut contents: Contents) -> Contents {
    contents.kernels.sort_by(|a, b| a.name.cmp(&b.name));
    contents.globals.sort_by(|a, b| a.name.cmp(&b.name));
    contents
}

pub fn kernel(name: &str, parameters: &[(usize, usize)], max_threads: Option<u32>) -> Kernel {
    let parameters = parameters.iter().map(|&(offset, size)| Parameter { offset, size }).collect();
    Kernel {
        name: name.into(),
        parameters,
        max_threads,
        required_block: None,
        uses: Default::default(),
    }
}

pub fn global(name: &str, size: u64, relocations: &[(u64, &str, i64)]) -> Global {
    let relocation = |&(offset, target, addend): &(_, &str, _)| Relocation {
        offset,
        target: target.into(),
        addend,
    };
    Global {
        name: name.into(),
        size,
        link_address: None,
        relocations: relocations.iter().map(relocation).collect(),
    }
}
