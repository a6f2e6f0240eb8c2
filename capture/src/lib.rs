//! What a krec capture is: its descriptor and its chunk store.
