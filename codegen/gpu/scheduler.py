"""The simulator's scheduler, which runs one launch: block by block, and in each, warp by warp.

A warp runs on alone until it reaches the block's barrier, and a thread until it meets any other.
That is as far apart as a GPU may let them get, so a missing barrier gives a wrong result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.coroutines import SITE, State, Thread
from polyopt.codegen.llvm.builder import Module
from polyopt.codegen.low.script import Array, Script, Value, Variable
from polyopt.runtime.gpu.simulator import GARBAGE, Outcome
from polyopt.runtime.records import words

_RECORD = words(Thread)


def define_services(module: Module, symbols: Sequence[str]) -> None:
    """What the scheduler cannot say in the low IR: start a kernel's thread, and resume one."""
    table = f"[{len(symbols)} x ptr]"
    entries = ", ".join(f"ptr @{each}" for each in symbols)
    module.declare("@kernels", f"@kernels = internal constant {table} [{entries}]")
    start = f"""entry:
  %slot = getelementptr {table}, ptr @kernels, i64 0, i64 %kernel
  %function = load ptr, ptr %slot
  %arguments.at = inttoptr i64 %arguments to ptr
  %record.at = inttoptr i64 %record to ptr
  %handle = call ptr %function(ptr %arguments.at, ptr %record.at)
  %word = ptrtoint ptr %handle to i64
  ret i64 %word"""
    header = "internal i64 @polyopt.begin(ptr %call, i64 %kernel, i64 %arguments, i64 %record)"
    module.define("@polyopt.begin", header, start)
    for verb in ("resume", "destroy"):
        body = f"""entry:
  %handle.at = inttoptr i64 %handle to ptr
  call void @llvm.coro.{verb}(ptr %handle.at)
  ret i64 0"""
        header = f"internal i64 @polyopt.{verb}(ptr %call, i64 %handle)"
        module.define(f"@polyopt.{verb}", header, body)


def scheduler(shared_bytes: int) -> low.Function:
    """Its parameters are those that `Simulator` packs. Kernels reach its memory by address."""
    script = Script()
    _Scheduler(script, -(-shared_bytes // 8)).launch()
    function = script.function("simulate")
    return low.Function(function.name, function.parameters, function.body, False, False)


class _Scheduler:
    def __init__(self, script: Script, shared_words: int) -> None:
        self.s, self.shared_words = script, shared_words
        self.kernel, self.arguments = script.scalar("kernel"), script.scalar("arguments")
        self.blocks, self.threads = script.scalar("blocks"), script.scalar("threads")
        self.seed = script.scalar("seed")
        self.records = script.array("records", Scalar.I64)
        self.records_at = script.scalar("records.at")
        self.shared, self.shared_at = script.array("shared", Scalar.I64), script.scalar("shared.at")
        self.outcome = script.array("outcome", Scalar.I64)
        self.random = script.var(self.seed)

    def launch(self) -> None:
        with self.s.loop():
            with self._shuffled(self.blocks) as block:
                self.s.poll()
                self._block(block)
                self.s.break_if(self.outcome[0].ne(Outcome.FINE))
            self.s.code.add(low.Break())

    def _block(self, block: Value) -> None:
        s, records = self.s, self.records
        with s.for_(0, self.shared_words) as at:
            self.shared[at] = int.from_bytes(bytes([GARBAGE] * 8), signed=True)
        with s.for_(0, self.threads) as thread:
            first = thread * _RECORD
            known: list[Value | int] = [thread, block, self.blocks, self.shared_at, 0, State.READY]
            for field, value in enumerate(known):
                records[first + field] = value
        with s.loop():
            s.poll()
            state = s.var(State.DONE)
            with self._shuffled(self.threads // low.WARP) as warp:
                self._agree(state, self._warp(warp * low.WARP), block, warp * low.WARP)
            s.break_if(state.eq(State.DONE) | self.outcome[0].ne(Outcome.FINE))
            with s.for_(0, self.threads) as thread:
                self._release(thread * _RECORD)
        with s.for_(0, self.threads) as thread:
            first = thread * _RECORD
            with s.if_(records[first + Thread.state] >= State.AT_BARRIER):
                s.service("destroy", records[first + Thread.handle])

    def _warp(self, first: Value) -> Value:
        """Runs it to the block's barrier or its end, and gives the state that it is left in."""
        s, records, state = self.s, self.records, self.s.var()
        with s.loop():
            state.set(State.DONE)
            with self._shuffled(s.constant(low.WARP)) as lane:
                at = (first + lane) * _RECORD
                self._step(at)
                own = records[at + Thread.state]
                self._agree(state, own, records[at + Thread.block], first + lane)
            kind = state % SITE
            s.break_if((kind <= State.AT_BARRIER) | self.outcome[0].ne(Outcome.FINE))
            with s.scratch(Scalar.I64, low.WARP) as offers:
                self._trade(first, kind, offers)
        return state

    def _step(self, at: Value) -> None:
        s, records = self.s, self.records
        with s.if_(records[at + Thread.state].eq(State.READY)):
            handle = records[at + Thread.handle]
            with s.if_(handle.eq(0)):
                record = self.records_at + at * 8
                records[at + Thread.handle] = s.service(
                    "begin", self.kernel, self.arguments, record
                )
            with s.else_():
                s.service("resume", handle)

    def _agree(self, state: Variable, own: Value, block: Value, thread: Value) -> None:
        """Threads that have ended are not waited for. The others must be at one statement."""
        s = self.s
        with s.if_(own.ne(State.DONE)):
            strayed = own.eq(State.STRAYED)
            apart = state.ne(State.DONE) & state.ne(own)
            with s.if_((strayed | apart) & self.outcome[0].eq(Outcome.FINE)):
                self.outcome[0] = strayed.choose(Outcome.STRAYED, Outcome.DIVERGED)
                self.outcome[1], self.outcome[2] = block, thread
            state.set(own)

    def _trade(self, first: Value, kind: Value, offers: Array) -> None:
        s, records, votes = self.s, self.records, self.s.var(0)
        with s.for_(0, low.WARP) as lane:
            at = (first + lane) * _RECORD
            is_there = records[at + Thread.state].ne(State.DONE)
            offers[lane] = is_there.choose(records[at + Thread.word], GARBAGE * 0x01010101)
            votes.set(votes | is_there.choose(offers[lane] & 1, 0) << lane)
        with s.for_(0, low.WARP) as lane:
            at = (first + lane) * _RECORD
            wanted = offers[records[at + Thread.lane] % low.WARP]
            records[at + Thread.word] = kind.eq(State.AT_BALLOT).choose(votes, wanted)
            self._release(at)

    def _release(self, at: Value) -> None:
        with self.s.if_(self.records[at + Thread.state].ne(State.DONE)):
            self.records[at + Thread.state] = State.READY

    @contextmanager
    def _shuffled(self, count: Value) -> Iterator[Value]:
        """Each number below the count. Given a seed, they start anywhere and go in large steps."""
        s = self.s
        self.random.set(self.random * 6364136223846793005 + 1442695040888963407)
        bits = (self.random >> 24) & (1 << 40) - 1
        # A prime above any count has no factor in common with it.
        stride = (bits & 1).eq(0).choose(count - 1, s.constant((1 << 61) - 1) % count)
        in_order = self.seed.eq(0)
        step, number = in_order.choose(1, stride), s.var(in_order.choose(0, (bits >> 1) % count))
        with s.for_(0, count):
            yield number
            following = number + step
            number.set((following >= count).choose(following - count, following))
