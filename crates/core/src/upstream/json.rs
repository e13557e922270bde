//! Looking into JSON one level at a time. A reply as a tree would take many times its size.

use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// An object with more members is data, and no envelope or record that we look into.
const MAX_MEMBERS: usize = 200;

/// An object's members, each as JSON text.
#[derive(Default)]
pub(crate) struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    /// `None` unless `json` is one valid object.
    pub fn of(json: &'a str) -> Option<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let members = deserializer.deserialize_map(Self::default()).ok()?;
        deserializer.end().ok().map(|()| members)
    }

    /// A member that is there, even as `null`.
    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(key, _)| key == name).map(|&(_, value)| value)
    }

    /// A member's JSON, unless it is absent or `null`.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.raw(name).map(RawValue::get).filter(|json| *json != "null")
    }

    /// A string member's text, or a number's.
    pub fn text(&self, name: &str) -> Option<String> {
        let json = self.get(name)?;
        let is_number = json.starts_with(|first: char| first.is_ascii_digit() || first == '-');
        if is_number { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        self.text(name)?.parse().ok()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name)?.parse().ok()
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        Self::of(self.get(name)?)
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            if self.0.len() == MAX_MEMBERS {
                return Err(A::Error::custom("too many members"));
            }
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Visits each item's JSON. Returns whether `json` is an array.
pub(crate) fn for_each_item<'a>(json: &'a str, visit: impl FnMut(&'a str)) -> bool {
    struct Items<F>(F);

    impl<'a, F: FnMut(&'a str)> Visitor<'a> for Items<F> {
        type Value = ();

        fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
            while let Some(item) = items.next_element::<&RawValue>()? {
                self.0(item.get());
            }
            Ok(())
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_seq(Items(visit)).is_ok()
}

/// Replaces each lone surrogate's escape with U+FFFD's. Servers make them by cutting text short.
pub(crate) fn mend_surrogates(json: &mut [u8]) {
    let unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(gap) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += gap;
        match unit(json, at) {
            Some(0xd800..0xdc00) if matches!(unit(json, at + 6), Some(0xdc00..0xe000)) => at += 6,
            Some(0xd800..0xe000) => json[at..at + 6].copy_from_slice(b"\\ufffd"),
            _ => {}
        }
        at += 2;
    }
}

/// Where `part`, a slice of `whole`, lies in it.
pub(crate) fn range_in(whole: &[u8], part: &str) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
