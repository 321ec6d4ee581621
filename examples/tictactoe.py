"""A loop: an LLM plays both sides of tic-tac-toe until the game is over.

The model picks the squares, and code keeps the rules. Picking a taken square loses the game.

    uv run --extra local examples/tictactoe.py
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from agentic import Agentic, Runtime, act, arr, describe, draft, identity, repeat_until
from agentic.providers import Local

SQUARES = range(1, 10)
LINES = ({1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {1, 4, 7}, {2, 5, 8}, {3, 6, 9}, {1, 5, 9}, {3, 5, 7})


@dataclass(frozen=True)
class Game:
    moves: tuple[int, ...] = ()
    result: str = ""


@dataclass
class Position:
    """A game of tic-tac-toe. The squares are numbered 1 to 9, row by row."""

    your_squares: list[int]
    opponent_squares: list[int]
    free_squares: list[int]


@dataclass
class Move:
    free_square: Annotated[int, Field(ge=1, le=9)]


def position(game: Game) -> Position:
    free = [square for square in SQUARES if square not in game.moves]
    return Position(sorted(game.moves[-2::-2]), sorted(game.moves[-1::-2]), free)


def play(game: Game, move: Move) -> Game:
    player, square = "XO"[len(game.moves) % 2], move.free_square
    if square in game.moves:
        return Game(game.moves, f"{player} loses by picking square {square}, which is taken.")
    moves = (*game.moves, square)
    if any(line <= set(moves[-1::-2]) for line in LINES):
        return Game(moves, f"{player} wins.")
    return Game(moves, "A draw." if len(moves) == len(SQUARES) else "")


def print_board(game: Game) -> Game:
    marks = {square: "XO"[turn % 2] for turn, square in enumerate(game.moves)}
    for row in (SQUARES[:3], SQUARES[3:6], SQUARES[6:]):
        print(*(marks.get(square, ".") for square in row))
    print(flush=True)
    return game


next_move = arr(position) >> draft(Move, "Pick one of the free squares for your next move")

tictactoe: Agentic[Game, Game] = repeat_until(
    lambda game: bool(game.result),
    identity(Game).alongside(next_move).into(play, name="apply the rules")
    >> act(print_board).named("print the board"),
).named("play to the end")

if __name__ == "__main__":
    drafts = Runtime.from_env().system_two or Local()
    print(f"Drafts by {drafts}\n\n{describe(tictactoe)}\n")
    print(Runtime(system_two=drafts).run_sync(tictactoe, Game()).result)
