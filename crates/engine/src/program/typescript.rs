//! Erasing TypeScript in place. Printing a transformed tree would lose the positions for errors.

use oxc_ast::ast::{
    ArrowFunctionExpression, Class, ClassElement, Declaration, Expression, FormalParameter,
    MethodDefinition, Program, PropertyKey, Statement, TSAsExpression, TSEnumDeclaration,
    TSNonNullExpression, TSSatisfiesExpression, TSThisParameter, TSTypeAnnotation, TSTypeAssertion,
    TSTypeParameterDeclaration, TSTypeParameterInstantiation, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};

use super::edits::Edits;

const MODIFIERS: [&str; 6] = ["public", "private", "protected", "readonly", "override", "abstract"];

pub(super) fn strip(program: &Program<'_>, edits: &mut Edits) {
    Stripper { text: program.source_text, edits }.visit_program(program);
}

/// Whether a statement is only about types.
pub(super) fn is_erased(statement: &Statement<'_>) -> bool {
    let declaration = match statement {
        Statement::ImportDeclaration(import) => return import.import_kind.is_type(),
        Statement::ExportDeclaration(export) => Some(&export.declaration),
        _ => statement.as_declaration(),
    };
    declaration.is_some_and(|declaration| match declaration {
        Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_) => true,
        Declaration::FunctionDeclaration(function) => function.body.is_none(),
        _ => declaration.declare(),
    })
}

struct Stripper<'t> {
    text: &'t str,
    edits: &'t mut Edits,
}

impl Stripper<'_> {
    /// Removes what follows an expression inside `outer`.
    fn remove_cast(&mut self, outer: Span, expression: &Expression<'_>) {
        self.visit_expression(expression);
        // A type ended the statement at this line break, and a bare expression would not.
        let after = &self.text[outer.end as usize..];
        let next = after.trim_start();
        let breaks =
            after[..after.len() - next.len()].contains('\n') && next.starts_with(['(', '[', '`']);
        self.edits.replace(expression.span().end, outer.end, if breaks { ";" } else { "" });
    }

    /// Removes the first of `marks` from `offset` on.
    fn remove_mark(&mut self, offset: u32, marks: &[char]) {
        if let Some(found) = self.text[offset as usize..].find(marks) {
            self.edits.remove(Span::sized(offset + found as u32, 1));
        }
    }

    fn remove_modifiers(&mut self, start: u32, end: u32) {
        let mut offset = start;
        for word in self.text[start as usize..end as usize].split_inclusive(char::is_whitespace) {
            let span = Span::sized(offset, word.len() as u32);
            if MODIFIERS.contains(&word.trim_end()) {
                self.edits.remove(span);
            }
            offset = span.end;
        }
    }

    fn member(&mut self, span: Span, key: &PropertyKey<'_>, is_marked: bool) {
        // Without its modifier, `private [key]` would continue the member before it.
        self.edits.insert(span.start, ";");
        self.remove_modifiers(span.start, key.span().start);
        if is_marked {
            self.remove_mark(key.span().end, &['?', '!']);
        }
    }

    /// `constructor(private zone)` also means `this.zone = zone`.
    fn assign_parameter_properties(&mut self, method: &MethodDefinition<'_>) {
        let properties =
            method.value.params.items.iter().filter(|parameter| parameter.has_modifier());
        let names = properties.filter_map(|parameter| parameter.pattern.get_identifier_name());
        let assignments: String = names.map(|name| format!(";this.{name} = {name};")).collect();
        if let Some(body) = method.value.body.as_ref().filter(|_| !assignments.is_empty()) {
            let super_call = body.statements.iter().find(|statement| {
                matches!(statement, Statement::ExpressionStatement(call) if call.expression.is_super_call_expression())
            });
            self.edits.insert(
                super_call.map_or(body.span.start + 1, |call| call.span().end),
                assignments,
            );
        }
    }
}

impl<'a> Visit<'a> for Stripper<'_> {
    fn visit_statement(&mut self, statement: &Statement<'a>) {
        if is_erased(statement) {
            self.edits.replace(statement.span().start, statement.span().end, ";");
        } else {
            walk::walk_statement(self, statement);
        }
    }

    fn visit_ts_as_expression(&mut self, cast: &TSAsExpression<'a>) {
        self.remove_cast(cast.span, &cast.expression);
    }

    fn visit_ts_satisfies_expression(&mut self, cast: &TSSatisfiesExpression<'a>) {
        self.remove_cast(cast.span, &cast.expression);
    }

    fn visit_ts_non_null_expression(&mut self, cast: &TSNonNullExpression<'a>) {
        self.visit_expression(&cast.expression);
        self.edits.replace(cast.expression.span().end, cast.span.end, "");
    }

    fn visit_ts_type_assertion(&mut self, cast: &TSTypeAssertion<'a>) {
        // Parentheses keep `() => <T>{}` an object.
        self.edits.replace(cast.span.start, cast.expression.span().start, "(");
        self.visit_expression(&cast.expression);
        self.edits.insert(cast.span.end, ")");
    }

    fn visit_ts_type_annotation(&mut self, annotation: &TSTypeAnnotation<'a>) {
        self.edits.remove(annotation.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, parameters: &TSTypeParameterDeclaration<'a>) {
        self.edits.remove(parameters.span);
    }

    fn visit_ts_type_parameter_instantiation(
        &mut self,
        arguments: &TSTypeParameterInstantiation<'a>,
    ) {
        self.edits.remove(arguments.span);
    }

    fn visit_ts_this_parameter(&mut self, parameter: &TSThisParameter<'a>) {
        self.edits.remove(parameter.span);
        if self.text[parameter.span.end as usize..].trim_start().starts_with(',') {
            self.remove_mark(parameter.span.end, &[',']);
        }
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        // A line may break before a return type, but not before `=>`.
        if let Some(return_type) = &arrow.return_type {
            self.edits.replace(arrow.params.span.end, return_type.span.end, "");
        }
        walk::walk_arrow_function_expression(self, arrow);
    }

    fn visit_formal_parameter(&mut self, parameter: &FormalParameter<'a>) {
        self.remove_modifiers(parameter.span.start, parameter.pattern.span().start);
        if parameter.optional {
            self.remove_mark(parameter.pattern.span().end, &['?']);
        }
        walk::walk_formal_parameter(self, parameter);
    }

    fn visit_variable_declarator(&mut self, variable: &VariableDeclarator<'a>) {
        if variable.definite {
            self.remove_mark(variable.id.span().end, &['!']);
        }
        walk::walk_variable_declarator(self, variable);
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        if class.r#abstract {
            self.edits.remove(Span::sized(class.span.start, "abstract".len() as u32));
        }
        if let Some(first) = class.implements.first()
            && let Some(keyword) = self.text[..first.span.start as usize].rfind("implements")
        {
            self.edits.replace(keyword as u32, class.body.span.start, "");
        }
        walk::walk_class(self, class);
    }

    fn visit_class_element(&mut self, element: &ClassElement<'a>) {
        match element {
            ClassElement::MethodDefinition(method) if method.value.body.is_some() => {
                self.member(method.span, &method.key, method.optional);
                self.assign_parameter_properties(method);
            }
            ClassElement::PropertyDefinition(field)
                if !field.declare && !field.r#type.is_abstract() =>
            {
                self.member(field.span, &field.key, field.optional || field.definite);
            }
            ClassElement::StaticBlock(_) | ClassElement::AccessorProperty(_) => {}
            _ => return self.edits.replace(element.span().start, element.span().end, ";"),
        }
        walk::walk_class_element(self, element);
    }

    fn visit_ts_enum_declaration(&mut self, declaration: &TSEnumDeclaration<'a>) {
        let name = declaration.id.name;
        // `with` lets one member's value name an earlier member.
        let mut pending = format!("var {name} = {{}}; with ({name}) {{ let $value = -1;");
        let mut start = declaration.span.start;
        for member in &declaration.body.members {
            let key = serde_json::Value::from(member.id.static_name().as_str());
            pending += &format!("{name}[{key}] = $value = ");
            if let Some(value) = &member.initializer {
                self.edits.replace(start, value.span().start, std::mem::take(&mut pending));
                self.visit_expression(value);
                start = value.span().end;
            } else {
                pending += "$value + 1";
            }
            pending += &format!("; if (typeof $value === 'number') {name}[$value] = {key};");
        }
        self.edits.replace(start, declaration.span.end, pending + "}");
    }
}
