//! The sequences of keys that one JSON text has. An object with the keys of an earlier one is
//! made by copying that one's form, with no look-up for each key.

use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};
use rustc_hash::FxHashMap;

use crate::raw::{layout, new_atom};

/// Beyond these, the keys are data, such as ids, and will not come again.
const MAX_FORMS: usize = 4096;
const MAX_KEYS: usize = 128;

/// A sequence of keys. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Form(usize);

#[derive(Default)]
struct Step<'t> {
    parent: Form,
    key: &'t str,
    atom: JSAtom,
    length: usize,
    /// What followed it last time.
    next: Form,
    /// An object with exactly these keys.
    model: Option<JSValue>,
}

pub(super) struct Forms<'t> {
    ctx: *mut JSContext,
    steps: Vec<Step<'t>>,
    by_key: FxHashMap<(Form, &'t str), Form>,
}

impl<'t> Forms<'t> {
    /// No JavaScript may run while it lives, as that could change a model.
    pub unsafe fn new(ctx: *mut JSContext) -> Self {
        Self { ctx, steps: vec![Step::default()], by_key: FxHashMap::default() }
    }

    /// `None` if that is past the limits.
    pub unsafe fn with_key(&mut self, form: Form, key: &'t str) -> Option<Form> {
        let Step { mut next, length, .. } = self.steps[form.0];
        if next == Form::default() || self.steps[next.0].key != key {
            next = match self.by_key.get(&(form, key)) {
                Some(&known) => known,
                None if length == MAX_KEYS || self.steps.len() == MAX_FORMS => return None,
                None => {
                    let (new, atom) = (Form(self.steps.len()), new_atom(self.ctx, key.as_bytes()));
                    self.steps.push(Step {
                        parent: form,
                        key,
                        atom,
                        length: length + 1,
                        ..Step::default()
                    });
                    *self.by_key.entry((form, key)).or_insert(new)
                }
            };
            self.steps[form.0].next = next;
        }
        Some(next)
    }

    /// Takes `values` over. The object may become a model, and so must get no more keys.
    pub unsafe fn finished(&mut self, form: Form, values: &[JSValue]) -> JSValue {
        if let Some(model) = self.steps[form.0].model {
            return layout::new_object_like(self.ctx, model, values);
        }
        let object = self.unfinished(form, values);
        // A key that comes twice leaves fewer properties than values.
        if layout::can_be_model(object, values.len()) {
            self.steps[form.0].model = Some(qjs::JS_DupValue(self.ctx, object));
        }
        object
    }

    /// Takes `values` over.
    pub unsafe fn unfinished(&self, form: Form, values: &[JSValue]) -> JSValue {
        let steps = std::iter::successors(Some(&self.steps[form.0]), |step| {
            Some(&self.steps[step.parent.0])
        });
        let atoms: Vec<_> = steps.take(values.len()).map(|step| step.atom).collect();
        let object = qjs::JS_NewObject(self.ctx);
        for (&atom, &value) in atoms.iter().rev().zip(values) {
            qjs::JS_DefinePropertyValue(self.ctx, object, atom, value, qjs::JS_PROP_C_W_E as _);
        }
        object
    }
}

impl Drop for Forms<'_> {
    fn drop(&mut self) {
        for Step { atom, model, .. } in &self.steps {
            // SAFETY: this holds a reference to each, and the null atom is never freed.
            unsafe {
                qjs::JS_FreeAtom(self.ctx, *atom);
                qjs::JS_FreeValue(self.ctx, model.unwrap_or(qjs::JS_UNDEFINED));
            }
        }
    }
}
