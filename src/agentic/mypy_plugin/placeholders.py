"""Finds a workflow's placeholder in a place where only a real value will do.

Python takes any object as a condition or as text, so types can't show these faults. mypy calls no
hook there either, and checks a function's body after its decorator. So this reads the syntax, and
leaves alone an expression that it can't be sure of.
"""

from collections.abc import Iterator, Sequence

from mypy import nodes
from mypy.nodes import CallExpr, Expression, FuncDef, MemberExpr, NameExpr, OpExpr, RefExpr, StrExpr
from mypy.server.subexpr import get_subexpressions
from mypy.types import CallableType

from agentic.mypy_plugin.faults import PLACEHOLDER, Diagnostic
from agentic.mypy_plugin.shapes import JOIN, VALUE, arguments

_CONDITION = "be a condition: decide in the flow, with `route` or `.branch`"
_TEXT = "be made into text: give it to a model with `join(name=value) >> draft(...)`, or use `.map`"
_COMPARED = "be compared: use `.map`, or `join(a, b).into(...)`"
_CAPTURED = "be read inside a step's function: pass it in, with `join(a, b).into(...)`"

_BUILTINS = {
    "builtins.bool": _CONDITION,
    **{f"builtins.{name}": _TEXT for name in ("str", "repr", "ascii", "format", "print")},
}
_METHODS = "map", "into"


def misuses(function: FuncDef) -> dict[Expression, Diagnostic]:
    """Each placeholder that `function`, or one inside it, takes for a real value."""
    statements = list(_statements(function))
    known = _Placeholders(statements)
    uses = [(tested, _CONDITION) for statement in statements for tested in _tested_by(statement)]
    for expression in get_subexpressions(function):
        uses += _uses_in(expression, known)
    return {
        used: Diagnostic(PLACEHOLDER, f"A Value is only a placeholder, so it can't {use}")
        for used, use in uses
        if used in known
    }


class _Placeholders:
    """The expressions of a function that are sure to be a `Value`."""

    def __init__(self, statements: list[nodes.Statement]) -> None:
        self._variables: dict[nodes.SymbolNode | None, bool] = {}
        for statement in statements:
            if isinstance(statement, FuncDef) and isinstance(statement.type, CallableType):
                for parameter, of in zip(
                    statement.arguments, statement.type.arg_types, strict=True
                ):
                    is_one = bool(arguments(of, VALUE)) and not parameter.kind.is_star()
                    self._variables[parameter.variable] = is_one
            elif isinstance(statement, nodes.AssignmentStmt):
                self._assign(statement)

    def _assign(self, statement: nodes.AssignmentStmt) -> None:
        if statement.unanalyzed_type:
            is_one = bool(arguments(statement.type, VALUE))
        else:
            is_one = statement.rvalue in self
        for target in statement.lvalues:
            if isinstance(target, NameExpr) and target.node:
                so_far = self._variables.get(target.node, target.is_new_def)
                self._variables[target.node] = so_far and is_one

    def __contains__(self, expression: Expression) -> bool:
        while True:  # A chain may be longer than the stack is deep.
            match expression:
                case OpExpr(op=">>", left=start):
                    expression = start
                case CallExpr(callee=RefExpr(fullname=name)) if name == JOIN:
                    return True
                case CallExpr(callee=RefExpr(node=FuncDef(type=CallableType() as signature))):
                    return bool(arguments(signature.ret_type, VALUE))
                case CallExpr(callee=MemberExpr(expr=start, name=name)) if name in _METHODS:
                    expression = start
                case NameExpr(node=variable):
                    return self._variables.get(variable, False)
                case _:
                    return False


def _statements(statement: nodes.Statement | None) -> Iterator[nodes.Statement]:
    """A statement and all those inside it, from top to bottom."""
    inside: Sequence[nodes.Statement | None]
    match statement:
        case None | nodes.Block(is_unreachable=True):
            return
        case nodes.Block():
            inside = statement.body
        case nodes.Decorator():
            inside = [statement.func]
        case FuncDef() | nodes.WithStmt():
            inside = [statement.body]
        case nodes.IfStmt():
            inside = [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            inside = [statement.body, statement.else_body]
        case nodes.TryStmt():
            last = statement.else_body, statement.finally_body
            inside = [statement.body, *statement.handlers, *last]
        case nodes.MatchStmt():
            inside = statement.bodies
        case _:
            inside = []
    yield statement
    for inner in inside:
        yield from _statements(inner)


def _tested_by(statement: nodes.Statement) -> list[Expression]:
    match statement:
        case nodes.IfStmt():
            return _deciding(*statement.expr)
        case nodes.WhileStmt() | nodes.AssertStmt():
            return _deciding(statement.expr)
        case nodes.MatchStmt():
            return [statement.subject]
        case _:
            return []


def _deciding(*conditions: Expression) -> list[Expression]:
    """What is tested last in each condition: the `b` of `a and b`."""
    found: list[Expression] = []
    for condition in conditions:
        while isinstance(condition, OpExpr) and condition.op in ("and", "or"):
            condition = condition.right
        found.append(condition)
    return found


def _uses_in(expression: Expression, known: _Placeholders) -> list[tuple[Expression, str]]:
    """The parts of an expression that must be real values, each with what it is used for."""
    match expression:
        case (
            nodes.ConditionalExpr(cond=tested)
            | nodes.UnaryExpr(op="not", expr=tested)
            | OpExpr(op="and" | "or", left=tested)
        ):
            parts, use = _deciding(tested), _CONDITION
        case nodes.GeneratorExpr() | nodes.DictionaryComprehension():
            parts, use = _deciding(*(c for each in expression.condlists for c in each)), _CONDITION
        case nodes.ComparisonExpr():
            parts, use = _compared(expression), _COMPARED
        case OpExpr(op="%", left=StrExpr(), right=filled):
            parts, use = filled.items if isinstance(filled, nodes.TupleExpr) else [filled], _TEXT
        case CallExpr(callee=MemberExpr(expr=StrExpr(), name="format")):  # Or an f-string.
            parts, use = expression.args, _TEXT
        case CallExpr(callee=RefExpr(fullname=name)) if name in _BUILTINS:
            parts, use = expression.args, _BUILTINS[name]
        case CallExpr(callee=RefExpr(fullname="builtins.isinstance"), args=[tested, of]):
            names = {part.fullname for part in get_subexpressions(of) if isinstance(part, RefExpr)}
            parts, use = [] if VALUE in names else [tested], _CONDITION
        case CallExpr(callee=MemberExpr(name=name), args=[nodes.LambdaExpr() as step]) if (
            name in _METHODS and expression in known
        ):
            parts = [part for part in get_subexpressions(step) if isinstance(part, NameExpr)]
            use = _CAPTURED
        case _:
            return []
    return [(part, use) for part in parts]


def _compared(comparison: nodes.ComparisonExpr) -> list[Expression]:
    """`is` may tell two placeholders apart, but none is ever `None`."""
    found: list[Expression] = []
    for operator, left, right in comparison.pairwise():
        is_none = isinstance(right, NameExpr) and right.fullname == "builtins.None"
        if operator in ("==", "!=") or (operator in ("is", "is not") and is_none):
            found += left, right
    return found
