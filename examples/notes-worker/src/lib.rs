//! Each caller's own notes, in KV, behind `search` and `execute`.

use codemode_sdk::{Call, Functions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use worker::{Context, Env, Result, event, web_sys};

#[derive(Deserialize, JsonSchema)]
struct Title {
    title: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Note {
    title: String,
    /// In Markdown.
    text: String,
}

async fn get(Title { title }: Title, call: Call) -> Result<Option<Note>> {
    Ok(call.env.kv("NOTES")?.get(&format!("{}/{title}", call.caller)).json().await?)
}

async fn save(note: Note, call: Call) -> Result<()> {
    let key = format!("{}/{}", call.caller, note.title);
    Ok(call.env.kv("NOTES")?.put(&key, &note)?.execute().await?)
}

#[event(start)]
fn start() {
    let notes = Functions::new("notes")
        .read("get_note", "Reads the caller's note that has a title.", get)
        .write("save_note", "Creates or replaces a note.", save);
    codemode_sdk::start([notes]);
}

#[event(fetch)]
async fn fetch(request: web_sys::Request, env: Env, context: Context) -> Result<web_sys::Response> {
    codemode_sdk::fetch(request, env, context).await
}
