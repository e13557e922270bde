//! Keeping a program's variables alive when it returns. Freeing a large reply takes a sixth as long
//! as the whole call, and the memory is about to be wiped. `js/runtime.js` holds `$kept$`.

use oxc_ast::ast::{ArrowFunctionBody, Expression, Program, Statement};
use oxc_span::GetSpan;

use super::edits::Edits;

/// QuickJS finds each captured name by a linear search.
const MAX_KEPT: usize = 100;

pub(super) fn keep(program: &Program<'_>, edits: &mut Edits) {
    let statements = only_arrow_body(&program.body).unwrap_or(&program.body);
    let variables = statements.iter().flat_map(|statement| match statement {
        Statement::VariableDeclaration(variables) => &variables.declarations[..],
        _ => &[],
    });
    let names = variables.flat_map(|variable| variable.id.get_binding_identifiers());
    let names: Vec<_> = names.map(|binding| binding.name.as_str()).take(MAX_KEPT).collect();
    if !names.is_empty() {
        let capture = format!(";$kept$.locals = () => [{}];", names.join(","));
        edits.insert(statements[0].span().start, capture);
    }
}

fn only_arrow_body<'s, 'a>(statements: &'s [Statement<'a>]) -> Option<&'s [Statement<'a>]> {
    if let [Statement::ExpressionStatement(only)] = statements
        && let Expression::ArrowFunctionExpression(arrow) = only.expression.get_inner_expression()
        && let ArrowFunctionBody::FunctionBody(body) = &arrow.body
    {
        return Some(&body.statements);
    }
    None
}
