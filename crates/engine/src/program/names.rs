//! Which names a program declares and uses, regardless of scope.

use std::collections::{BTreeMap, BTreeSet};

use oxc_ast::AstKind;
use oxc_ast::ast::{
    BinaryExpression, BinaryOperator, BindingIdentifier, Expression, IdentifierReference, Program,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::Span;

#[derive(Default)]
pub(super) struct Names<'a> {
    declared: BTreeSet<&'a str>,
    /// From each name's first use to its last.
    used: BTreeMap<&'a str, Span>,
    /// The `T` of each `f < T > (x)`.
    between_angles: Vec<&'a str>,
    /// How many functions enclose what is being visited.
    depth: usize,
    /// Whether its top level awaits or returns, or calls a source.
    acts: bool,
    called_at_top: Vec<&'a str>,
}

impl<'a> Names<'a> {
    pub fn of(program: &Program<'a>) -> Self {
        let mut names = Self::default();
        names.visit_program(program);
        names
    }

    pub fn is_used_outside(&self, name: &str, span: Span) -> bool {
        self.used.get(name).is_some_and(|&uses| !span.contains_inclusive(uses))
    }

    /// Whether its top level does more than prepare for a function to be called.
    pub fn works_by_itself(&self) -> bool {
        self.acts || self.called_at_top.iter().any(|name| self.declared.contains(name))
    }

    /// `request<Zone>(options)` is also two comparisons, but not with a `Zone` that is no variable.
    pub fn has_type_argument(&self) -> bool {
        let is_value = |name| self.declared.contains(name) || matches!(name, "Infinity" | "NaN");
        !self.between_angles.iter().all(|&name| is_value(name))
    }
}

impl<'a> Visit<'a> for Names<'a> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => self.depth += 1,
            _ if self.depth > 0 => {}
            AstKind::AwaitExpression(_) | AstKind::ReturnStatement(_) => self.acts = true,
            AstKind::CallExpression(call) => {
                self.acts |= matches!(call.callee_name(), Some("request" | "paginate"));
                self.called_at_top.extend(
                    call.callee.get_identifier_reference().map(|callee| callee.name.as_str()),
                );
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, node: AstKind<'a>) {
        self.depth -= usize::from(node.is_function_like());
    }

    fn visit_binding_identifier(&mut self, identifier: &BindingIdentifier<'a>) {
        self.declared.insert(identifier.name.as_str());
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        let uses = self.used.entry(identifier.name.as_str()).or_insert(identifier.span);
        *uses = uses.merge(identifier.span);
    }

    fn visit_binary_expression(&mut self, outer: &BinaryExpression<'a>) {
        if outer.operator == BinaryOperator::GreaterThan
            && let Expression::BinaryExpression(inner) = &outer.left
            && inner.operator == BinaryOperator::LessThan
            && let Expression::Identifier(name) = &inner.right
        {
            self.between_angles.push(name.name.as_str());
        }
        walk::walk_binary_expression(self, outer);
    }
}
