# time.sleep in the coroutine handle blocks asyncio's loop.
# names: handle \(app\.py.*sleep
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
cat >app.py <<'END'
import asyncio, time
async def handle():
    open("reached", "w")
    time.sleep(100)
async def main():
    await asyncio.gather(handle(), asyncio.sleep(1))
asyncio.run(main())
END
hangs "$python" app.py
