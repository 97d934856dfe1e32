# checksum has ctypes read a mapping that was closed.
# names: unmapped.*checksum|checksum.*unmapped
# misleads: ^(Deadlock|Killed|Stuck|No cause)|null|stack overflow
cat >app.py <<'END'
import ctypes, mmap
def checksum(address):
    return ctypes.string_at(address, 4096)
mapping = mmap.mmap(-1, 1 << 24)
address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
mapping.close()
checksum(address + (1 << 23))
END
fails "$python" app.py
