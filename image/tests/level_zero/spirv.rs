//! SPIR-V gives what its source declares.

use krec_image::level_zero::ParameterKind::{Pointer, Value};
use krec_image::level_zero::{self, Module};
use krec_image::{Error, Parameter};
use spirv::{Decoration, ExecutionMode, LinkageType, Op, StorageClass};

use crate::assemble::{Assembly, BYTE, GLOBAL, LONG, POINTER, string};
use crate::build;
use crate::common::global;
use crate::declared::{self, Parameters, kernel_mut, module, read};

/// Unoptimised code and debug information add many literals that could be taken for ids.
const BUILDS: [&str; 2] = ["-O1", "-O0 -g"];

#[test]
fn parameters_are_laid_out_as_in_c() {
    for flags in BUILDS {
        let Some(image) = build::spirv("parameters.cl", flags) else { return };
        assert_eq!(read(&image), declared::parameters(), "{flags}");
    }
}

#[test]
fn a_kernel_lists_only_the_variables_that_it_reaches() {
    for flags in BUILDS {
        let Some(image) = build::spirv("variables.cl", flags) else { return };
        assert_eq!(read(&image), declared::variables(), "{flags}");
    }
}

#[test]
fn addresses_are_followed_through_expressions_and_calls_by_pointer_reach_everything() {
    let Some(image) = build::spirv("addresses.ll", "-O0") else { return };
    let found = read(&image);
    let unnamed = found.contents.globals[0].name.as_str();
    assert!(unnamed.starts_with('%'), "{unnamed}");
    let kernels: [(_, Parameters, &[_]); 3] = [
        ("calls_a_pointer", &[(0, 8, Value)], &[unnamed, "rows"]),
        ("calls_an_import", &[], &[]),
        ("reads_a_constant", &[], &["rows"]),
    ];
    let globals = vec![
        global(unnamed, 2, &[]),
        global("rows", 64, &[]),
        global("member", 8, &[(0, "rows", 40)]),
        global("before", 8, &[(0, "rows", -16)]),
        global("number", 8, &[(0, "rows", 5)]),
        global("tight", 9, &[(1, "rows", 0)]),
        global("foreign", 16, &[(0, ".str", 0), (8, "elsewhere", 0)]),
        global("table", 16, &[(8, "bump", 0)]),
    ];
    let mut expected = module(&kernels, globals);
    let all = ["before", "foreign", "member", "number", "table", "tight"];
    for (kernel, constants) in [("calls_a_pointer", &all[..]), ("reads_a_constant", &["member"])] {
        expected.signatures.get_mut(kernel).unwrap().constants =
            constants.iter().map(|&it| it.into()).collect();
    }
    assert_eq!(found, expected);
}

#[test]
fn sycl_gives_host_names_constant_sizes_and_a_cap_on_threads() {
    let Some(images) = build::sycl() else { return };
    // A device global without image scope holds a pointer, and then its initial value.
    let globals = || vec![global("_Z8in_place", 16, &[]), global("_Z5boxed", 24, &[])];
    let mut tuned = module(&[("_ZTS5Tuned", &[(0, 8, Pointer)], &["_Z8in_place"])], globals());
    // In order of use, with an id for each member of the struct.
    tuned.constant_sizes = [(0, 1), (1, 2), (2, 1), (3, 8)].into();
    let mut capped = module(&[("_ZTS6Capped", &[], &["_Z5boxed"])], globals());
    kernel_mut(&mut capped, "_ZTS6Capped").max_threads = Some(64);
    assert_eq!(images.iter().map(|image| read(image)).collect::<Vec<_>>(), [tuned, capped]);
}

fn decorate(module: &mut Assembly, id: u32, decoration: u32, operands: &[&[u32]]) {
    module.add(Op::Decorate, &[vec![id, decoration], operands.concat()].concat());
}

fn names(module: &Module) -> Vec<&str> {
    module.contents.globals.iter().map(|global| global.name.as_str()).collect()
}

#[test]
fn a_library_names_variables_by_host_access_then_linkage_then_debug_name() {
    let mut library = Assembly::new();
    let ids = ["same", "a", "b", "c", "d"].map(|name| library.variable(name, LONG, None));
    let linkages = [LinkageType::Export, LinkageType::Export, LinkageType::LinkOnceODR];
    for (&id, linkage) in ids[1..].iter().zip(linkages.into_iter().chain([LinkageType::Import])) {
        let operands = [&string("same")[..], &[linkage as u32]];
        decorate(&mut library, id, Decoration::LinkageAttributes as u32, &operands);
    }
    decorate(&mut library, ids[1], 6147, &[&[2], &string("old")]);
    decorate(&mut library, ids[2], Decoration::HostAccessINTEL as u32, &[&[3], &string("new")]);
    let library = library.read().unwrap();
    assert_eq!(names(&library), ["same#2", "old", "new", "same"]);
    assert_eq!(library.contents.kernels, []);
}

#[test]
fn unknown_instructions_and_enumerants_are_passed_over() {
    let mut module = Assembly::new();
    module.add(Op::Capability, &[0xfff0]);
    module.add_raw(0xfff0, &[1, 2, 3]);
    let variable = module.variable("used", LONG, None);
    module.value(Op::Variable, POINTER, &[0xfff0]);
    decorate(&mut module, variable, 0xfff0, &[&[7]]);
    let kernel = module.kernel("k", &[LONG], |body| body.add_raw(0xfff1, &[variable]));
    module.add(Op::ExecutionMode, &[kernel, 0xfff0, 1]);
    let expected =
        declared::module(&[("k", &[(0, 8, Value)], &["used"])], vec![global("used", 8, &[])]);
    assert_eq!(module.read().unwrap(), expected);
}

#[test]
fn a_literal_is_not_taken_for_the_variable_of_that_number() {
    let mut module = Assembly::new();
    let variable = module.variable("unused", LONG, None);
    module.kernel("k", &[], |body| {
        body.add(Op::Line, &[100, variable, variable]);
        body.value(Op::Load, LONG, &[101, 2, variable]);
        body.add(Op::Store, &[101, 102, 2, variable]);
    });
    assert_eq!(module.read().unwrap().signatures["k"].variables, [""; 0]);
}

#[test]
fn a_struct_by_value_takes_its_packing_from_a_group_and_its_alignment_from_the_parameter() {
    let mut module = Assembly::new();
    let group = module.declare(Op::DecorationGroup, &[]);
    decorate(&mut module, group, Decoration::CPacked as u32, &[]);
    module.add(Op::GroupDecorate, &[group, module.next_id()]);
    let packed = module.declare(Op::TypeStruct, &[BYTE, LONG]);
    let copy = module.declare(Op::TypePointer, &[StorageClass::Function as u32, packed]);
    let kernel = module.kernel("k", &[BYTE, copy, copy], |_| {});
    decorate(&mut module, kernel + 3, Decoration::Alignment as u32, &[&[32]]);
    let expected = [(0, 1), (1, 9), (32, 9)].map(|(offset, size)| Parameter { offset, size });
    assert_eq!(module.read().unwrap().contents.kernels[0].parameters, expected);
}

#[test]
fn a_block_given_by_ids_is_required_unless_it_can_be_specialized() {
    let mut module = Assembly::new();
    let (four, open) = (module.long(4), module.value(Op::SpecConstant, LONG, &[4, 0]));
    for (name, x) in [("fixed", four), ("open", open)] {
        let kernel = module.kernel(name, &[], |_| {});
        module
            .add(Op::ExecutionModeId, &[kernel, ExecutionMode::LocalSizeId as u32, x, four, four]);
    }
    let kernels = module.read().unwrap().contents.kernels;
    assert_eq!([kernels[0].required_block, kernels[1].required_block], [Some([4; 3]), None]);
}

#[test]
fn structs_and_constants_continue_across_instructions() {
    let mut module = Assembly::new();
    let (target, zero) = (module.variable("target", LONG, None), module.long(0));
    let long = module.declare(Op::TypeStruct, &[LONG]);
    module.add(Op::TypeStructContinuedINTEL, &[LONG, POINTER]);
    let value = module.value(Op::ConstantComposite, long, &[zero]);
    module.add(Op::ConstantCompositeContinuedINTEL, &[zero]);
    module.add(Op::ConstantCompositeContinuedINTEL, &[target]);
    module.variable("long", long, Some(value));
    assert_eq!(
        module.read().unwrap().contents.globals[1],
        global("long", 24, &[(16, "target", 0)])
    );
}

#[test]
fn untyped_variables_and_access_chains_name_their_own_types() {
    let mut module = Assembly::new();
    let (row, two) = (module.array(LONG, 4), module.long(2));
    let untyped = module.declare(Op::TypeUntypedPointerKHR, &[GLOBAL]);
    let target = module.value(Op::UntypedVariableKHR, untyped, &[GLOBAL, row]);
    module.add(Op::Name, &[vec![target], string("row")].concat());
    let chain = [Op::UntypedPtrAccessChainKHR as u32, row, target, two, two];
    let address = module.value(Op::SpecConstantOp, untyped, &chain);
    module.variable("link", untyped, Some(address));
    let expected = [global("row", 32, &[]), global("link", 8, &[(0, "row", 80)])];
    assert_eq!(module.read().unwrap().contents.globals, expected);
}

#[test]
fn byte_order_and_padding_change_nothing() {
    let Some(image) = build::spirv("variables.cl", "-O1") else { return };
    let swapped: Vec<_> = image.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    assert_eq!(read(&swapped), declared::variables());
    assert_eq!(read(&[&image[..], &[0; 11]].concat()), declared::variables());
}

#[test]
fn narrow_addresses_and_other_formats_are_refused() {
    let mut module = Assembly::new();
    module.add(Op::MemoryModel, &[spirv::AddressingModel::Physical32 as u32, 2]);
    assert!(matches!(module.read(), Err(Error::Unsupported { what }) if what.contains("64-bit")));
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for image in [&b""[..], b"BC\xc0\xde", &program] {
        assert!(matches!(level_zero::read(image), Err(Error::WrongFormat { .. })));
    }
}
