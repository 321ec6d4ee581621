"""Walking and rebuilding a flow's nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import assert_never

from agentic.flow import nodes
from agentic.flow.nodes import Node


def chain(node: Node) -> Iterator[Node]:
    """The links of a chain of any length, in order. Any other node is a chain of one."""
    pending = [node]
    while pending:
        link = pending.pop()
        if isinstance(link, nodes.Seq):
            pending += link.second, link.first
        else:
            yield link


def children(node: Node) -> tuple[Node, ...]:
    """The flows directly inside `node`: a chain's links, a draft's tool bodies, and so on."""
    match node:
        case nodes.Pass() | nodes.Wrap() | nodes.Arr() | nodes.Act():
            return ()
        case nodes.Judge() | nodes.WaitFor() | nodes.Recurse():
            return ()
        case nodes.Workflow():
            return tuple(line.body for line in node.lines)
        case nodes.Loop() | nodes.Recursive() | nodes.Each() | nodes.Repeat():
            return (node.body,)
        case nodes.Seq():
            return tuple(chain(node))
        case nodes.Draft() | nodes.Route():
            return node.bodies
        case nodes.Fanout():
            return node.branches
        case nodes.Split():
            return node.first, node.second
        case nodes.Choose():
            return node.left, node.right
        case nodes.OrElse():
            return node.body, node.fallback
        case nodes.First() | nodes.Noted() | nodes.Catch() | nodes.Retry() | nodes.Timeout():
            return (node.body,)
        case _:
            assert_never(node)


def with_children(node: Node, new: Sequence[Node]) -> Node:
    """`node`, with `new` in place of its `children`."""
    match node:
        case nodes.Pass() | nodes.Wrap() | nodes.Arr() | nodes.Act():
            return node
        case nodes.Judge() | nodes.WaitFor() | nodes.Recurse():
            return node
        case nodes.Workflow():
            pairs = zip(node.lines, new, strict=True)
            return replace(node, lines=tuple(replace(line, body=body) for line, body in pairs))
        case nodes.Loop() | nodes.Recursive() | nodes.Each() | nodes.Repeat():
            return replace(node, body=new[0])
        case nodes.Seq():
            return reduce(nodes.Seq, new)
        case nodes.Draft() | nodes.Route():
            return replace(node, bodies=tuple(new))
        case nodes.Fanout():
            return nodes.Fanout(tuple(new))
        case nodes.Split() | nodes.Choose():
            return type(node)(*new)
        case nodes.OrElse():
            return replace(node, body=new[0], fallback=new[1])
        case nodes.First() | nodes.Noted() | nodes.Catch() | nodes.Retry() | nodes.Timeout():
            return replace(node, body=new[0])
        case _:
            assert_never(node)


def distinct_nodes(root: Node, *closed: type) -> Iterator[Node]:
    """Each distinct node, without going into those of the classes `closed`."""
    pending: list[Node] = [root]
    seen: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            if not isinstance(node, closed):
                pending += reversed(children(node))
