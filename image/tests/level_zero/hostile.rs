//! Images made to exhaust the stack, memory or time are refused, or read in proportion to size.

use krec_image::Result;
use krec_image::level_zero::{self, Module};
use spirv::{Decoration, Op};

use crate::assemble::{Assembly, BYTE, LONG, POINTER};
use crate::build::{with_ze_info, zebin};

const OVER_BUDGET: &str = "far more than its size allows";

#[track_caller]
fn assert_refused(result: Result<Module>, reason: &str) {
    let message = result.map(drop).unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn a_type_that_contains_itself_has_no_size() {
    let mut module = Assembly::new();
    let recursive = module.declare(Op::TypeStruct, &[BYTE, module.next_id()]);
    module.kernel("k", &[recursive], |_| {});
    assert_refused(module.read(), "parameter 0 of k has no known size");
}

#[test]
fn huge_arrays_neither_overflow_nor_pass_as_parameters_or_constants() {
    let with = |length, uses: fn(&mut Assembly, u32)| {
        let mut module = Assembly::new();
        let array = module.array(LONG, length);
        uses(&mut module, array);
        module.read()
    };
    assert_refused(with(u64::MAX, |it, array| _ = it.variable("v", array, None)), "no known size");
    assert_refused(with(1 << 60, |it, array| _ = it.kernel("k", &[array; 4], |_| {})), "too large");
    let specialized = |module: &mut Assembly, array| {
        let constant = module.value(Op::SpecConstant, array, &[0]);
        module.add(Op::Decorate, &[constant, Decoration::SpecId as u32, 0]);
    };
    assert_refused(with(1 << 40, specialized), "not a scalar");
}

/// A variable that holds `width` copies of an address at each of `depth` levels.
fn nested(width: usize, depth: usize) -> Result<Module> {
    let mut module = Assembly::new();
    let (mut type_id, mut value) = (POINTER, module.variable("target", LONG, None));
    for _ in 0..depth {
        type_id = module.array(type_id, width as u64);
        value = module.value(Op::ConstantComposite, type_id, &vec![value; width]);
    }
    module.variable("nested", type_id, Some(value));
    module.read()
}

#[test]
fn constants_that_nest_deeply_or_double_at_each_level_are_refused() {
    assert_eq!(nested(2, 10).unwrap().contents.globals[1].relocations.len(), 1024);
    assert_refused(nested(1, 20_000), "nested more than");
    assert_refused(nested(2, 50), OVER_BUDGET);
}

#[test]
fn an_expression_that_refers_to_itself_is_refused() {
    let mut module = Assembly::new();
    let cast = module.value(Op::SpecConstantOp, POINTER, &[Op::Bitcast as u32, module.next_id()]);
    module.variable("v", POINTER, Some(cast));
    assert_refused(module.read(), "nested more than");
}

#[test]
fn a_long_name_cannot_be_multiplied() {
    let mut module = Assembly::new();
    let target = module.variable(&"x".repeat(200_000), LONG, None);
    let table = module.array(POINTER, 60_000);
    let value = module.value(Op::ConstantComposite, table, &vec![target; 60_000]);
    module.variable("table", table, Some(value));
    assert_refused(module.read(), OVER_BUDGET);
}

#[test]
fn long_and_circular_chains_of_calls_are_followed_to_the_end() {
    let mut module = Assembly::new();
    let mut callee = module.variable("deep", LONG, None);
    for _ in 0..30_000 {
        let own = module.next_id();
        callee =
            module.function(&[], |body| _ = body.value(Op::FunctionCall, LONG, &[own, callee]));
    }
    module.kernel("k", &[], |body| _ = body.value(Op::FunctionCall, LONG, &[callee]));
    assert_eq!(module.read().unwrap().signatures["k"].variables, ["deep"]);
}

#[test]
fn yaml_with_aliases_deep_nesting_or_huge_numbers_is_refused() {
    let Some(image) = zebin("variables.cl") else { return };
    let kernel = |argument| format!("  - {{ name: k, payload_arguments: [ {{ {argument} }} ] }}\n");
    let kernels = |argument, count| format!("kernels:\n{}", kernel(argument).repeat(count));
    let texts = [
        ("a: &a [x, x]\nb: &b [*a, *a]\nkernels: [*b, *b]".into(), "alias"),
        (format!("kernels:\n{}x", "- ".repeat(100_000)), "too deep"),
        (format!("kernels: {}", "[".repeat(100_000)), ".ze_info"),
        (kernels("arg_type: arg_byvalue, arg_index: 4000000000", 1), "impossible arg_index"),
        (kernels("arg_type: arg_byvalue, arg_index: 0, size: 4000000000", 1), "too large"),
        (kernels("arg_type: arg_byvalue, arg_index: 32000", 1000), OVER_BUDGET),
        (kernels("arg_type: local_size", 2), "two kernels named k"),
    ];
    for (text, reason) in texts {
        assert_refused(level_zero::read(&with_ze_info(&image, &text)), reason);
    }
}
