//! What each kernel's code uses, in every form that the compiler gives it.

use krec_image::Uses;
use krec_image::cuda::read;

use crate::build::{nvcc, ptxas};

#[test]
fn a_kernel_uses_what_it_and_its_callees_have_instructions_for() {
    let none = Uses::default();
    let (textures, heap) = (Uses { textures: true, ..none }, Uses { heap: true, ..none });
    let expected = [
        ("plain", none),
        ("names", none),
        ("fetches", textures),
        ("samples", textures),
        ("writes", textures),
        ("allocates", heap),
        ("frees", heap),
        ("stores", Uses { tensor_maps: true, ..none }),
    ];
    let (Some(old), Some(new)) =
        (nvcc("-ptx -arch=sm_75", &["uses.cu"]), nvcc("-ptx -arch=sm_90", &["uses.cu"]))
    else {
        return;
    };
    let cubins = [(75, "", &old), (90, "", &new), (90, "-c", &new), (120, "", &new)];
    let cubins =
        cubins.map(|(sm, flags, ptx)| (sm, ptxas(&format!("-arch=sm_{sm} {flags}"), ptx).unwrap()));
    for (index, (sm, image)) in cubins.into_iter().chain([(90, new.clone())]).enumerate() {
        let contents = read(&image, sm).unwrap();
        for (name, uses) in expected.iter().filter(|(_, uses)| sm >= 90 || !uses.tensor_maps) {
            assert_eq!(contents.kernel(name).unwrap().uses, *uses, "{name} in image {index}");
        }
        assert!(contents.kernel("points").unwrap().uses.function_pointers, "image {index}");
    }
}
