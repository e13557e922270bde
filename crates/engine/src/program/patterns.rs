//! QuickJS records no position for destructuring, so its failure would be blamed on the statement
//! before. An empty expression in front of it gives it one.

use oxc_allocator::Vec;
use oxc_ast::ast::{ForStatementLeft, Program, Statement, VariableDeclaration};
use oxc_ast_visit::{Visit, walk};
use oxc_span::GetSpan;

use super::edits::Edits;

pub(super) fn give_positions(program: &Program<'_>, edits: &mut Edits) {
    Positions(edits).visit_program(program);
}

struct Positions<'e>(&'e mut Edits);

impl<'a> Visit<'a> for Positions<'_> {
    fn visit_statements(&mut self, statements: &Vec<'a, Statement<'a>>) {
        for statement in statements {
            let variables = match statement {
                Statement::VariableDeclaration(variables) => variables,
                Statement::ForOfStatement(each)
                    if let ForStatementLeft::VariableDeclaration(variables) = &each.left =>
                {
                    variables
                }
                _ => continue,
            };
            if destructures(variables) {
                self.0.insert(statement.span().start, ";0;");
            }
        }
        walk::walk_statements(self, statements);
    }
}

fn destructures(variables: &VariableDeclaration<'_>) -> bool {
    variables.declarations.iter().any(|variable| variable.id.get_identifier_name().is_none())
}
