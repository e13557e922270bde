//! Between the runtime's requests and responses and those of the `http` crate.

use codemode_core::{Body, PlatformError, uri_text};
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use wasm_bindgen::prelude::*;
use worker::js_sys::{self, IteratorNext, Object, Promise, Uint8Array};
use worker::wasm_bindgen_futures::JsFuture;

pub fn platform_error(error: JsValue) -> PlatformError {
    let message = error.dyn_ref::<js_sys::Error>().map(|error| error.message().into());
    PlatformError(message.or_else(|| error.as_string()).unwrap_or_else(|| "unknown error".into()))
}

fn header_map(headers: &web_sys::Headers) -> HeaderMap {
    let entries = headers.entries().into_iter().flatten().filter_map(|entry| {
        let entry: js_sys::Array = entry.unchecked_into();
        let name = HeaderName::try_from(entry.get(0).as_string()?).ok()?;
        Some((name, HeaderValue::try_from(entry.get(1).as_string()?).ok()?))
    });
    entries.collect()
}

fn js_headers(map: &HeaderMap) -> Result<web_sys::Headers, JsValue> {
    let headers = web_sys::Headers::new()?;
    for (name, value) in map {
        headers.append(name.as_str(), &String::from_utf8_lossy(value.as_bytes()))?;
    }
    Ok(headers)
}

#[wasm_bindgen]
extern "C" {
    type Stream;

    #[wasm_bindgen(method, catch, js_name = getReader)]
    fn get_reader(
        this: &Stream,
        options: &web_sys::ReadableStreamGetReaderOptions,
    ) -> Result<Object, JsValue>;

    /// Of either kind. A default one ignores `room`.
    type Reader;

    #[wasm_bindgen(method)]
    fn read(this: &Reader, room: Uint8Array) -> Promise;
}

/// A default reader gives 4 KiB at a time, and each read costs far more than its bytes.
const READ_BYTES: (u32, u32) = (4 << 10, 256 << 10);

/// `at_end` is only dropped if the body is not read to its end.
fn chunks(reader: Option<Object>, at_end: impl FnOnce() + 'static) -> Body {
    let Some(reader) = reader else { return stream::empty().boxed_local() };
    let next = async |(reader, size): (Reader, u32)| {
        let read = JsFuture::from(reader.read(Uint8Array::new_with_length(size))).await;
        let read: IteratorNext = read.map_err(platform_error)?.unchecked_into();
        let chunk = read.value().dyn_into::<Uint8Array>().ok().filter(|_| !read.done());
        Ok(chunk.map(|chunk| {
            let size = (4 * chunk.length()).clamp(READ_BYTES.0, READ_BYTES.1);
            (chunk.to_vec(), (reader, size))
        }))
    };
    let end = stream::once(async { at_end() }).filter_map(async |()| None);
    stream::try_unfold((reader.unchecked_into(), READ_BYTES.0), next).chain(end).boxed_local()
}

pub fn incoming_request(request: web_sys::Request) -> worker::Result<http::Request<Body>> {
    let headers = header_map(&request.headers());
    let builder =
        http::Request::builder().method(request.method().as_str()).uri(uri_text(&request.url()));
    // The core refuses a declared length that is too great, so then one read is safe, and faster.
    let body = if headers.contains_key(header::CONTENT_LENGTH) {
        let whole = async move {
            Ok(Uint8Array::new(&JsFuture::from(request.array_buffer()?).await?).to_vec())
        };
        stream::once(whole).map(|read| read.map_err(platform_error)).boxed_local()
    } else {
        chunks(request.body().map(|body| body.get_reader()), || {})
    };
    let mut request = builder.body(body).map_err(|error| error.to_string())?;
    *request.headers_mut() = headers;
    Ok(request)
}

pub fn response_init<B>(response: &http::Response<B>) -> Result<web_sys::ResponseInit, JsValue> {
    let init = web_sys::ResponseInit::new();
    init.set_status(response.status().as_u16());
    init.set_headers(&js_headers(response.headers())?.into());
    Ok(init)
}

pub fn outgoing_response(response: http::Response<Vec<u8>>) -> worker::Result<web_sys::Response> {
    let init = response_init(&response)?;
    let body = (!response.body().is_empty()).then(|| Uint8Array::from(&response.body()[..]));
    Ok(web_sys::Response::new_with_opt_buffer_source_and_init(body.as_deref(), &init)?)
}

pub fn outgoing_request(
    request: &http::Request<&[u8]>,
    signal: Option<&web_sys::AbortSignal>,
) -> Result<web_sys::Request, JsValue> {
    let init = web_sys::RequestInit::new();
    init.set_method(request.method().as_str());
    init.set_headers(&js_headers(request.headers())?.into());
    init.set_redirect(web_sys::RequestRedirect::Manual);
    init.set_signal(signal);
    if !request.body().is_empty() {
        init.set_body(&Uint8Array::from(*request.body()));
    }
    web_sys::Request::new_with_str_and_init(&request.uri().to_string(), &init)
}

pub fn incoming_response(
    response: &web_sys::Response,
    at_end: impl FnOnce() + 'static,
) -> Result<http::Response<Body>, PlatformError> {
    let options = web_sys::ReadableStreamGetReaderOptions::new();
    options.set_mode(web_sys::ReadableStreamReaderMode::Byob);
    let reader = response.body().map(|body| body.unchecked_ref::<Stream>().get_reader(&options));
    let reader = reader.transpose().map_err(platform_error)?;
    let mut converted = http::Response::new(chunks(reader, at_end));
    *converted.status_mut() = response
        .status()
        .try_into()
        .map_err(|_| PlatformError("the status is not valid".into()))?;
    *converted.headers_mut() = header_map(&response.headers());
    Ok(converted)
}
