//! libkrec.so, the preloaded recorder.
