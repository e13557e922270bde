//! Answering a request, either whole or as a stream that starts while its handler still runs.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use codemode_core::PlatformError;
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use wasm_bindgen::JsValue;
use web_sys::{Response, TransformStream, WritableStreamDefaultWriter};
use worker::Context;
use worker::js_sys::Uint8Array;
use worker::wasm_bindgen_futures::JsFuture;

use crate::abandoned::OwnRequestOnly;
use crate::convert::{self, platform_error};

pub struct Responder {
    pub context: Rc<Context>,
    early: Cell<Option<OwnRequestOnly<oneshot::Sender<Response>>>>,
    writer: OnceCell<WritableStreamDefaultWriter>,
}

/// The response that starts early, if one does.
pub struct Early {
    context: Rc<Context>,
    response: oneshot::Receiver<Response>,
}

impl Responder {
    pub fn new(context: Context) -> (Self, Early) {
        let (context, (sender, response)) = (Rc::new(context), oneshot::channel());
        let early = Cell::new(Some(OwnRequestOnly::new(sender)));
        (
            Self { context: Rc::clone(&context), early, writer: OnceCell::new() },
            Early { context, response },
        )
    }

    pub fn start(&self, head: &http::Response<()>) -> Result<(), JsValue> {
        let stream = TransformStream::new()?;
        let response = Response::new_with_opt_readable_stream_and_init(
            Some(&stream.readable()),
            &convert::response_init(head)?,
        )?;
        let _ = self.writer.set(stream.writable().get_writer()?);
        self.early.take().map(|sender| sender.into_inner().send(response));
        Ok(())
    }

    pub async fn write(&self, bytes: Uint8Array) -> Result<(), PlatformError> {
        let writer = self
            .writer
            .get()
            .ok_or_else(|| PlatformError("the response has not started".into()))?;
        JsFuture::from(writer.write_with_chunk(&bytes)).await.map(drop).map_err(platform_error)
    }

    /// `None` if it has ended a stream.
    pub async fn finish(
        &self,
        response: http::Response<Vec<u8>>,
    ) -> Option<worker::Result<Response>> {
        let Some(writer) = self.writer.get() else {
            return Some(convert::outgoing_response(response));
        };
        // Either fails only if the client has gone.
        if response.body().is_empty() || self.write(response.body()[..].into()).await.is_ok() {
            let _ = JsFuture::from(writer.close()).await;
        }
        None
    }
}

impl Early {
    /// This response if it starts first, and else the handler's.
    pub async fn or(
        self,
        handling: impl Future<Output = Option<Option<worker::Result<Response>>>> + 'static,
    ) -> worker::Result<Response> {
        let handled = match select(self.response, handling.boxed_local()).await {
            Either::Left((Ok(response), handling)) => {
                self.context.wait_until(handling.map(drop));
                return Ok(response);
            }
            Either::Left((Err(oneshot::Canceled), handling)) => handling.await,
            Either::Right((handled, _)) => handled,
        };
        handled.flatten().ok_or("the request took too long")?
    }
}
