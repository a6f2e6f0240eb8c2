//! Cases about what only HIP has.

mod allocation;
mod launches;
mod loading;
mod routes;
mod strangers;
mod textures;
mod variables;
