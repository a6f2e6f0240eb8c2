//! Links the library under the name of the one that it replaces.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The device's thread and the exit handler must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libdrm_amdgpu.so.1,-z,nodelete");
}
