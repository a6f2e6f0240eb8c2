//! The types of a kernel's parameters, as far as its mangled name tells them.

use krec_capture::{Descriptor, demangle};
use krec_replay::element::ElementType::{self, *};

/// The C++ type of each argument. None unless the name has as many as the launch.
pub fn parameters(descriptor: &Descriptor) -> Option<Vec<String>> {
    let Descriptor { kernel, arguments, .. } = descriptor;
    // `_ZT` starts the name of a class, after which SYCL calls a kernel.
    let is_function = kernel.starts_with("_Z") && !kernel.starts_with("_ZT");
    split(&demangle(kernel)).filter(|types| is_function && types.len() == arguments.len())
}

/// What the last parentheses hold, cut at the commas that are in no other bracket.
fn split(function: &str) -> Option<Vec<String>> {
    let inside = function.strip_suffix(')')?;
    let (mut types, mut depth, mut end) = (Vec::new(), 0_usize, inside.len());
    for (at, c) in inside.char_indices().rev() {
        match c {
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | ',' if depth == 0 => {
                types.push(inside[at + 1..end].trim().to_owned());
                end = at;
                if c == '(' {
                    return Some(types.into_iter().rev().filter(|one| !one.is_empty()).collect());
                }
            }
            '(' | '<' | '[' | '{' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

fn unqualified(name: &str) -> String {
    let spaced = name.replace('*', " * ");
    let is_qualifier = |word: &&str| matches!(*word, "const" | "volatile" | "restrict");
    spaced.split_whitespace().filter(|word| !is_qualifier(word)).collect::<Vec<_>>().join(" ")
}

pub fn is_pointer(name: &str) -> bool {
    unqualified(name).ends_with(['*', '&'])
}

/// The elements that a pointer of this type points to. Those of `float4` are floats.
pub fn pointee(name: &str) -> Option<ElementType> {
    let name = unqualified(name);
    let name = name.strip_suffix(" *")?;
    let lane = name.strip_prefix("HIP_vector_type<").and_then(|rest| rest.split(',').next());
    // A `char*` is as often an untyped pointer as it is text.
    let found = scalar(lane.unwrap_or(name)).filter(|_| name != "char");
    found.or_else(|| scalar(name.strip_suffix(['2', '3', '4'])?))
}

/// The type of a number that is declared so.
pub fn scalar(name: &str) -> Option<ElementType> {
    Some(match &*unqualified(name) {
        "bool" => Bool,
        "char" | "signed char" => I8,
        "unsigned char" | "uchar" => U8,
        "short" => I16,
        "unsigned short" | "ushort" => U16,
        "int" => I32,
        "unsigned int" | "uint" => U32,
        "long" | "long long" => I64,
        "unsigned long" | "unsigned long long" => U64,
        "float" => F32,
        "double" => F64,
        "half" | "__half" | "_Float16" | "c10::Half" | "cutlass::half_t" => F16,
        "__nv_bfloat16" | "__hip_bfloat16" | "hip_bfloat16" => Bf16,
        "c10::BFloat16" | "cutlass::bfloat16_t" => Bf16,
        "__nv_fp8_e4m3" | "c10::Float8_e4m3fn" | "cutlass::float_e4m3_t" => F8E4M3,
        "__nv_fp8_e5m2" | "c10::Float8_e5m2" | "cutlass::float_e5m2_t" => F8E5M2,
        "__hip_fp8_e4m3_fnuz" | "c10::Float8_e4m3fnuz" => F8E4M3Fnuz,
        "__hip_fp8_e5m2_fnuz" | "c10::Float8_e5m2fnuz" => F8E5M2Fnuz,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outer_commas_of_the_last_parentheses_cut() {
        let types = split("void f<g(int, int)>(A<1, B<2> >, void (*)(int, int), {lambda(int)#1})");
        assert_eq!(types.unwrap(), ["A<1, B<2> >", "void (*)(int, int)", "{lambda(int)#1}"]);
        assert_eq!(split("f()"), Some(vec![]));
        assert_eq!([split("f"), split("f(a<b)"), split("a, b)")], [None, None, None]);
    }

    #[test]
    fn a_pointee_is_read_from_what_the_demangler_writes() {
        let types = split(&demangle("_Z1fPKfP6__halfP6float4P14__nv_bfloat162PPfPcPvf")).unwrap();
        let found: Vec<_> = types.iter().map(|name| pointee(name)).collect();
        assert_eq!(found, [Some(F32), Some(F16), Some(F32), Some(Bf16), None, None, None, None]);
    }
}
