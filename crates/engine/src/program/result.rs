//! Making a program return what its author meant as the result. The runtime calls it if it is a function.

use oxc_ast::ast::{
    Declaration, ExportDefaultDeclarationKind, Expression, FormalParameters, Program, Statement,
};
use oxc_span::{GetSpan, Span};

use super::edits::Edits;
use super::names::Names;
use super::{Flaw, typescript};

const DEFAULT_EXPORT: &str = "$default";

pub(super) fn return_result(
    program: &Program<'_>,
    names: &Names<'_>,
    edits: &mut Edits,
) -> Result<(), Flaw> {
    if let Some(hashbang) = &program.hashbang {
        edits.remove(hashbang.span);
    }
    let statements: Vec<_> =
        program.body.iter().filter(|statement| !typescript::is_erased(statement)).collect();
    let exported = remove_exports(&statements, edits)?;
    if let Some(name) = exported.or_else(|| uncalled_function(&statements, names)) {
        edits.insert(program.span.end, format!("\n;return {name}"));
    } else if let Some(last) = last_to_run(statements.iter().copied()) {
        return_from(last, edits);
    } else if let Some(only_a_string) = program.directives.last() {
        edits.insert(only_a_string.span.start, "return ");
    }
    Ok(())
}

/// Returns the name of the default export.
fn remove_exports<'a>(
    statements: &[&Statement<'a>],
    edits: &mut Edits,
) -> Result<Option<&'a str>, Flaw> {
    let mut default = None;
    for statement in statements {
        let span = statement.span();
        match statement {
            Statement::ExportDefaultDeclaration(export) => {
                let name = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.name(),
                    _ => None,
                };
                let start = export.declaration.span().start;
                if name.is_some() {
                    edits.replace(span.start, start, ";");
                } else {
                    edits.replace(span.start, start, format!("const {DEFAULT_EXPORT} = "));
                    edits.insert(span.end, ";");
                }
                default = Some(name.map_or(DEFAULT_EXPORT, |name| name.as_str()));
            }
            Statement::ExportDeclaration(export) => {
                edits.replace(span.start, export.declaration.span().start, ";");
            }
            Statement::ExportNamedDeclaration(export) => {
                edits.replace(span.start, span.end, ";");
                let as_default =
                    export.specifiers.iter().find(|name| name.exported.name() == "default");
                default = as_default.map(|name| name.local.name().as_str()).or(default);
            }
            _ if statement.is_module_declaration() => {
                let message =
                    "there are no modules to import. All that a program can use is global";
                return Err(Flaw {
                    message: message.into(),
                    offset: span.start as usize,
                    is_final: true,
                });
            }
            _ => {}
        }
    }
    Ok(default)
}

/// `main`, or else the one function of a program that only declares things. Never a helper that
/// was left unused: a program that works by itself has none, nor has one that wants arguments.
fn uncalled_function<'a>(statements: &[&Statement<'a>], names: &Names<'_>) -> Option<&'a str> {
    let mut functions: Vec<(&str, Span, &FormalParameters<'_>)> = Vec::new();
    let mut only_declares = true;
    for statement in statements {
        let declaration = match statement {
            Statement::EmptyStatement(_) | Statement::ExportNamedDeclaration(_) => continue,
            Statement::ExportDeclaration(export) => Some(&export.declaration),
            _ => statement.as_declaration(),
        };
        match declaration {
            Some(Declaration::FunctionDeclaration(function)) => {
                functions.extend(
                    function.name().map(|name| (name.as_str(), function.span, &*function.params)),
                );
            }
            Some(Declaration::VariableDeclaration(variables)) => {
                functions.extend(variables.declarations.iter().filter_map(|variable| {
                    let parameters = match variable.init.as_ref()?.get_inner_expression() {
                        Expression::ArrowFunctionExpression(arrow) => &*arrow.params,
                        Expression::FunctionExpression(function) => &*function.params,
                        _ => return None,
                    };
                    Some((variable.id.get_identifier_name()?.as_str(), variable.span, parameters))
                }));
            }
            Some(_) => {}
            None => only_declares = false,
        }
    }
    functions
        .retain(|&(name, span, _)| !names.works_by_itself() && !names.is_used_outside(name, span));
    match functions[..] {
        _ if functions.iter().any(|&(name, ..)| name == "main") => Some("main"),
        [(only, _, parameters)] if only_declares => {
            parameters.items.iter().all(|parameter| parameter.initializer.is_some()).then_some(only)
        }
        _ => None,
    }
}

fn last_to_run<'s, 'a: 's>(
    mut statements: impl DoubleEndedIterator<Item = &'s Statement<'a>>,
) -> Option<&'s Statement<'a>> {
    statements.rfind(|statement| {
        !matches!(
            statement,
            Statement::EmptyStatement(_)
                | Statement::FunctionDeclaration(_)
                | Statement::ExportNamedDeclaration(_)
        )
    })
}

fn return_from(statement: &Statement<'_>, edits: &mut Edits) {
    let mut return_from_block = |block: &[Statement<'_>]| {
        last_to_run(block.iter()).into_iter().for_each(|last| return_from(last, edits));
    };
    match statement {
        Statement::ExpressionStatement(expression) => {
            edits.insert(expression.span.start, "return ")
        }
        Statement::BlockStatement(block) => return_from_block(&block.body),
        Statement::TryStatement(attempt) => {
            return_from_block(&attempt.block.body);
            attempt.handler.iter().for_each(|handler| return_from_block(&handler.body.body));
        }
        Statement::IfStatement(choice) => {
            return_from(&choice.consequent, edits);
            choice.alternate.iter().for_each(|alternate| return_from(alternate, edits));
        }
        _ => {}
    }
}
