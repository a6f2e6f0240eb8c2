//! What the sources declare, for comparing with every form of them.

use krec_image::level_zero::ParameterKind::{self, Handle, Local, Pointer, Value};
use krec_image::level_zero::{Module, Signature};
use krec_image::{Global, Kernel};

use crate::common::{global, kernel, sorted};

/// The offset, size and kind of each parameter.
pub type Parameters<'a> = &'a [(usize, usize, ParameterKind)];

/// A module of kernels, each with the variables that it reaches.
pub fn module(kernels: &[(&str, Parameters, &[&str])], globals: Vec<Global>) -> Module {
    let mut module = Module::default();
    module.contents.globals = globals;
    for &(name, parameters, variables) in kernels {
        let (places, kinds): (Vec<_>, _) =
            parameters.iter().map(|&(offset, size, kind)| ((offset, size), kind)).unzip();
        let variables = variables.iter().map(|&name| name.into()).collect();
        module.contents.kernels.push(kernel(name, &places, None));
        module
            .signatures
            .insert(name.into(), Signature { kinds, variables, constants: Vec::new() });
    }
    in_order(module)
}

pub fn kernel_mut<'a>(module: &'a mut Module, name: &str) -> &'a mut Kernel {
    module.contents.kernels.iter_mut().find(|kernel| kernel.name == name).unwrap()
}

/// What an image holds, in order of name.
pub fn read(image: &[u8]) -> Module {
    in_order(krec_image::level_zero::read(image).unwrap())
}

fn in_order(mut module: Module) -> Module {
    for signature in module.signatures.values_mut() {
        signature.variables.sort();
        signature.constants.sort();
    }
    Module { contents: sorted(module.contents), ..module }
}

/// `parameters.cl`.
pub fn parameters() -> Module {
    #[rustfmt::skip]
    let kernels: [(_, Parameters, &[_]); 7] = [
        ("empty", &[], &[]),
        ("scalars", &[(0, 1, Value), (8, 8, Value), (16, 2, Value), (32, 16, Value), (48, 2, Value),
                      (56, 8, Pointer)], &[]),
        ("structs", &[(0, 1, Value), (1, 7, Value), (8, 24, Value), (32, 8, Pointer)], &[]),
        ("pointers", &[(0, 8, Pointer), (8, 8, Pointer), (16, 8, Local), (24, 4, Value)], &[]),
        ("handles", &[(0, 4, Value), (8, 8, Handle), (16, 8, Handle), (24, 8, Pointer)], &[]),
        ("unused", &[(0, 4, Value), (8, 8, Pointer), (16, 24, Value), (40, 8, Local),
                     (48, 8, Pointer), (56, 2, Value)], &[]),
        ("fixed", &[(0, 8, Pointer)], &[]),
    ];
    let mut module = module(&kernels, Vec::new());
    kernel_mut(&mut module, "fixed").required_block = Some([8, 4, 2]);
    module
}

/// `variables.cl`.
pub fn variables() -> Module {
    let kernels: [(_, Parameters, &[_]); 5] = [
        ("direct", &[(0, 4, Value)], &["counter"]),
        ("through_calls", &[(0, 8, Pointer)], &["hidden"]),
        ("through_initialisers", &[(0, 4, Value)], &["counter", "links", "zeroed"]),
        ("calls_a_kernel", &[(0, 4, Value)], &["counter"]),
        ("none", &[(0, 8, Pointer)], &[]),
    ];
    let globals = vec![
        global("counter", 4, &[]),
        global("zeroed", 400, &[]),
        global("lonely", 8, &[]),
        global("hidden", 12, &[]),
        global("primes", 16, &[]),
        global("links", 32, &[(8, "counter", 0), (16, "zeroed", 40)]),
        global("bytes", 8, &[(0, "zeroed", 3)]),
    ];
    let mut module = module(&kernels, globals);
    for kernel in ["direct", "calls_a_kernel", "none"] {
        module.signatures.get_mut(kernel).unwrap().constants = vec!["primes".into()];
    }
    module
}
