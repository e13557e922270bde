//! `sort` by numbers, as in `(a, b) => b.hits - a.hits || a.rank - b.rank`. Each item's numbers
//! are read once, and the function is never called.

use oxc_allocator::Allocator;
use oxc_ast::ast::{BinaryOperator, Expression, LogicalOperator};
use oxc_parser::Parser;
use oxc_span::SourceType;
use rquickjs::qjs::{self, JSAtom, JSContext, JSValue};

use crate::raw::{layout, new_atom, pristine, with_bytes};

/// For fewer, reading the function takes longer than calling it.
const MIN_ITEMS: usize = 64;
const MAX_SOURCE_BYTES: usize = 300;

/// One subtraction.
struct Criterion {
    /// The keys that lead from an item to its number.
    path: Vec<String>,
    is_descending: bool,
}

fn criteria(source: &str) -> Option<Vec<Criterion>> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::script()).parse_expression().ok()?;
    let Expression::ArrowFunctionExpression(arrow) = &parsed else { return None };
    let names = arrow.params.items.iter().map(|parameter| {
        let name = parameter.pattern.get_binding_identifier()?.name.as_str();
        parameter.initializer.is_none().then_some(name)
    });
    let names: [&str; 2] = names.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let mut found = Vec::new();
    read_criteria(arrow.get_expression()?, names, &mut found)?;
    (!arrow.r#async && arrow.params.rest.is_none()).then_some(found)
}

fn read_criteria(
    body: &Expression<'_>,
    [a, b]: [&str; 2],
    found: &mut Vec<Criterion>,
) -> Option<()> {
    match body.without_parentheses() {
        Expression::LogicalExpression(either) if either.operator == LogicalOperator::Or => {
            read_criteria(&either.left, [a, b], found)?;
            read_criteria(&either.right, [a, b], found)
        }
        Expression::BinaryExpression(minus) if minus.operator == BinaryOperator::Subtraction => {
            let (left, right) = (names_in(&minus.left)?, names_in(&minus.right)?);
            let roots = [&*left[0], &*right[0]];
            found.push(Criterion { path: left[1..].to_vec(), is_descending: roots == [b, a] });
            (left[1..] == right[1..] && (roots == [a, b] || roots == [b, a])).then_some(())
        }
        _ => None,
    }
}

/// `a`, `b` and `0` for `a.b[0]`.
fn names_in(expression: &Expression<'_>) -> Option<Vec<String>> {
    let (object, key) = match expression {
        Expression::Identifier(name) => return Some(vec![name.name.to_string()]),
        Expression::StaticMemberExpression(member) => {
            (&member.object, member.property.name.to_string())
        }
        Expression::ComputedMemberExpression(member) => match &member.expression {
            Expression::NumericLiteral(index) => {
                (&member.object, ryu_js::Buffer::new().format(index.value).into())
            }
            _ => return None,
        },
        _ => return None,
    };
    Some([names_in(object)?, vec![key]].concat())
}

unsafe fn source_of(ctx: *mut JSContext, function: JSValue) -> Option<String> {
    let text = qjs::JS_Call(ctx, pristine().function_to_string, function, 0, std::ptr::null_mut());
    if qjs::JS_IsException(text) {
        qjs::JS_FreeValue(ctx, qjs::JS_GetException(ctx));
        return None;
    }
    let read = |bytes: &[u8]| (bytes.len() <= MAX_SOURCE_BYTES).then(|| bytes.to_vec());
    let source = with_bytes(ctx, text, read);
    qjs::JS_FreeValue(ctx, text);
    String::from_utf8(source?).ok()
}

/// Each item's number, as an integer that is in the wanted order.
unsafe fn ranks(ctx: *mut JSContext, items: &[JSValue], criterion: &Criterion) -> Option<Vec<i64>> {
    let path: Vec<JSAtom> =
        criterion.path.iter().map(|key| new_atom(ctx, key.as_bytes())).collect();
    let numbers = items.iter().map(|&item| {
        let value = path.iter().try_fold(item, |holder, &key| layout::own_value(holder, key))?;
        let number: f64 = match qjs::JS_VALUE_GET_NORM_TAG(value) {
            qjs::JS_TAG_INT => qjs::JS_VALUE_GET_INT(value).into(),
            qjs::JS_TAG_FLOAT64 => qjs::JS_VALUE_GET_FLOAT64(value),
            _ => return None,
        };
        let magnitude = number.abs().to_bits() as i64;
        number.is_finite().then_some(if (number < 0.0) == criterion.is_descending {
            magnitude
        } else {
            -magnitude
        })
    });
    let numbers = numbers.collect();
    path.into_iter().for_each(|atom| qjs::JS_FreeAtom(ctx, atom));
    numbers
}

pub(super) unsafe fn sort(
    ctx: *mut JSContext,
    array: JSValue,
    given: &[JSValue],
) -> Option<JSValue> {
    let items = layout::dense_items(array)
        .filter(|items| items.len() >= MIN_ITEMS && layout::is_script_function(given[0]))?;
    let criteria = criteria(&source_of(ctx, given[0])?)?;
    // Each sort is stable, so the last has the most say.
    let mut sorted = items.to_vec();
    for criterion in criteria.iter().rev() {
        let mut ranked: Vec<_> = ranks(ctx, &sorted, criterion)?.into_iter().zip(sorted).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        sorted = ranked.into_iter().map(|(_, item)| item).collect();
    }
    layout::reorder(array, &sorted);
    Some(qjs::JS_DupValue(ctx, array))
}
