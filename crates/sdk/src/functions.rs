//! Async Rust functions as a source.

use std::fmt::Display;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use worker::Env;

/// What a function is told beside its input.
#[non_exhaustive]
pub struct Call {
    /// The Worker's bindings.
    pub env: Env,
    /// Who is calling: `key`, `user:ID` or `token:ID`.
    pub caller: String,
}

/// JSON both ways.
type Runner = Box<dyn Fn(&[u8], Call) -> LocalBoxFuture<'static, Result<String, String>>>;

/// One source, whose functions a program calls as `source.name(input)`.
///
/// An input is a struct. Its doc comments, and those of the output, reach the agent through `schemars`.
/// An error's text is thrown in the program, so it must hold no secret. A panic fails every request
/// that the isolate has in flight, as in any Rust Worker.
pub struct Functions {
    source: String,
    all: Vec<(Value, Runner)>,
}

impl Functions {
    /// `codemode.toml` needs a table `[sources.SOURCE]` with `functions = true`. It says who may call them.
    pub fn new(source: &str) -> Self {
        Self { source: source.into(), all: Vec::new() }
    }

    /// Adds a function that changes nothing, and so can run under a read-only grant.
    #[must_use]
    pub fn read<Input, Output, Error>(
        self,
        name: &str,
        description: &str,
        function: impl AsyncFn(Input, Call) -> Result<Output, Error> + 'static,
    ) -> Self
    where
        Input: DeserializeOwned + JsonSchema + 'static,
        Output: Serialize + JsonSchema,
        Error: Display,
    {
        let mut this = self.write(name, description, function);
        this.all.last_mut().expect("it has been added").0["annotations"] =
            json!({ "readOnlyHint": true });
        this
    }

    /// Adds a function that needs permission to write. Its calls are in the record of writes.
    #[must_use]
    pub fn write<Input, Output, Error>(
        mut self,
        name: &str,
        description: &str,
        function: impl AsyncFn(Input, Call) -> Result<Output, Error> + 'static,
    ) -> Self
    where
        Input: DeserializeOwned + JsonSchema + 'static,
        Output: Serialize + JsonSchema,
        Error: Display,
    {
        let settings = SchemaSettings::draft2020_12;
        let definition = json!({
            "name": name,
            "description": description,
            "inputSchema": settings().into_generator().into_root_schema_for::<Input>(),
            "outputSchema": settings().for_serialize().into_generator().into_root_schema_for::<Output>(),
        });
        let function = Rc::new(function);
        let run = move |json: &[u8], call| {
            // `()` is the input of a function that takes nothing.
            let input = serde_json::from_slice(json).or_else(|error| {
                serde_json::from_value(Value::Null).ok().filter(|_| json == b"{}").ok_or(error)
            });
            let function = Rc::clone(&function);
            async move {
                let input = input.map_err(|error| format!("invalid input: {error}"))?;
                let output = function(input, call).await.map_err(|error| error.to_string())?;
                serde_json::to_string(&output).map_err(|error| error.to_string())
            }
            .boxed_local()
        };
        self.all.push((definition, Box::new(run)));
        self
    }

    pub(crate) fn list(&self) -> (&str, String) {
        let tools: Vec<_> = self.all.iter().map(|(definition, _)| definition).collect();
        (&self.source, json!({ "tools": tools }).to_string())
    }

    pub(crate) fn find(&self, source: &str, name: &str) -> Option<&Runner> {
        self.all
            .iter()
            .find(|(definition, _)| self.source == source && definition["name"] == name)
            .map(|(_, run)| run)
    }
}
