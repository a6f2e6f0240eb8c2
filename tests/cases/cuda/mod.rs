//! Cases about what only CUDA has.

mod allocation;
mod launches;
mod loading;
mod routes;
mod strangers;
mod tensor_maps;
mod textures;
