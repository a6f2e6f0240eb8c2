//! What krec does not follow, whichever vendor's call leads to it.

/// What is lost when the program makes a call that krec does not follow.
#[derive(Clone, Copy)]
pub struct Gap {
    /// Said on stderr, at the call's first use.
    pub consequence: &'static str,
    /// Added to every later capture, if the call can leave one incomplete.
    pub caveat: Option<&'static str>,
}

pub const GRAPH_LAUNCH: Gap =
    Gap { consequence: "the kernels of a graph are neither captured nor counted", caveat: None };

pub const LAUNCH: Gap =
    Gap { consequence: "its kernels are neither captured nor counted", caveat: None };

pub const MEMORY: Gap = Gap {
    consequence: "its memory is captured only where an argument points into it",
    caveat: Some(
        "the program has memory that krec does not track; only a piece that an argument points \
         into is captured",
    ),
};

/// The search for handles warns in the captures that may use one.
pub const TEXTURE_REFERENCE: Gap = Gap {
    consequence: "a kernel that uses a texture or surface reference will not replay",
    caveat: None,
};

pub const IMAGE: Gap = Gap {
    consequence: "a kernel that uses images or samplers will not replay",
    caveat: Some("the program has images or samplers, which replay does not recreate"),
};

pub const CONTEXT: Gap = Gap {
    consequence: "krec does not follow this context's streams or its end",
    caveat: Some(
        "the program has a context that krec does not follow, and whose work may not have been \
         waited for",
    ),
};
