//! Each person's own sign-in at an MCP server.
//!
//! The authority finds the server's authorization server (`discovery`), becomes its client
//! (`registration`), and keeps the tokens (`vault`). An isolate asks it for them (`lookup`).

mod discovery;
mod lookup;
mod registration;
pub(super) mod vault;

pub(crate) use discovery::challenge_parameter;
pub(super) use discovery::discover;
pub(super) use lookup::person_tag;
pub(crate) use lookup::{
    Connection, Connections, connection, connection_link, connection_token, known_connection,
};
pub(super) use registration::{client_document, register};
