"""How the inlined xxHash reads memory. Its default depends on its version and the processor."""

from pathlib import Path

from support.programs import output_of

ROOT = Path(__file__).parents[2]


def test_xxhash_reads_through_memcpy_even_where_it_would_not_by_default():
    def reader_of(*source):
        # On this processor, every version of xxHash chooses a cast.
        code = output_of("c++", "-std=c++20", "-E", "-P", "-D__ARM_ARCH=7", *source)
        return code.split("XXH_read64(")[1].split("}")[0]

    alone = reader_of("-DXXH_INLINE_ALL", "-include", "xxhash.h", "-xc++", "/dev/null")
    assert "memcpy" not in alone
    assert "memcpy" in reader_of("-I", ROOT, ROOT / "store/base/key.hpp")
