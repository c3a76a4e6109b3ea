"""An installation that has been moved serves hcomm-run --compat, CMake and pkg-config."""

import os
import shutil
import unittest

from toolchain import BUILD, CC, EXAMPLES, LIB, InScratchFolder, attempt, run

CMAKE = os.environ["CMAKE"]
EXAMPLE = EXAMPLES / "nccl/one_thread.c"
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(consumer C)
find_package(hcomm REQUIRED)
add_executable(program {EXAMPLE})
target_link_libraries(program hcomm::nccl)
"""
COUNT_DEVICES = """
#include <cuda_runtime.h>
#include <stdio.h>
int main(void) {
  int count = -1;
  struct cudaDeviceProp first = {""};
  const cudaError_t result = cudaGetDeviceCount(&count);
  cudaGetDeviceProperties(&first, 0);
  printf("%s %d %d", cudaGetErrorName(result), count, first.pciBusID);
}
"""

# What CUDA 12's header and library would give a program, with offsets from release 12.9.
CUDA12_NAMES = ["cudaSetDevice", "cudaGetDeviceProperties_v2", "__cudaInitModule"]
CUDA12_PROGRAM = """
#include <stdio.h>
int cudaSetDevice(int), cudaGetDeviceProperties_v2(void*, int);
char __cudaInitModule(void*);
struct Id { char bytes[128]; } id;
int ncclGetUniqueId(void*), ncclCommInitRank(void**, int, struct Id, int);
int ncclCommCuDevice(void*, int*);
int main(void) {
  int properties[1032 / 4], device = -1;
  void* comm;
  if (!__cudaInitModule(0) || cudaSetDevice(5)) return 1;
  if (cudaGetDeviceProperties_v2(properties, 5)) return 1;
  if (ncclGetUniqueId(&id) || ncclCommInitRank(&comm, 1, id, 0)) return 1;
  ncclCommCuDevice(comm, &device);
  printf("%d %d %d", properties[360 / 4], properties[584 / 4], device);
}
"""


class Installation(InScratchFolder):
    def test_it_can_be_moved_and_has_no_links(self):
        for component in ["library", "compat"]:
            run(CMAKE, "--install", BUILD, "--component", component, "--prefix", self.scratch / "a")
        prefix = (self.scratch / "a").rename(self.scratch / "moved")
        # The component "tools" would need every tool to have been built.
        (prefix / "bin").mkdir()
        shutil.copy(BUILD / "hcomm-run", prefix / "bin")
        [compat] = prefix.rglob("hcomm/compat")
        assert not any(path.is_symlink() for path in compat.rglob("*"))

        search = str(compat.parents[1] / "pkgconfig")
        flags = run("pkg-config", "--cflags", "--libs", "hcomm-nccl", PKG_CONFIG_PATH=search)
        program = self.scratch / "program"
        run(CC, EXAMPLE, "-o", program, *flags.split())
        launcher = [prefix / "bin/hcomm-run", "--compat"]
        assert run(*launcher, program) == "results are right\n"
        assert f"{BUILD}/" not in run(*launcher, "ldd", program)

        (self.scratch / "CMakeLists.txt").write_text(PROJECT)
        out = self.scratch / "out"
        run(CMAKE, "-S", self.scratch, "-B", out, f"-DCMAKE_PREFIX_PATH={prefix}")
        run(CMAKE, "--build", out)
        assert run(out / "program") == "results are right\n"


class Launcher(InScratchFolder):
    def test_compat_comes_first_in_the_library_path(self):
        show = [BUILD / "hcomm-run", "--compat", "printenv", "LD_LIBRARY_PATH"]
        assert run(*show, LD_LIBRARY_PATH="") == f"{LIB.resolve()}\n"
        assert run(*show, LD_LIBRARY_PATH="/other") == f"{LIB.resolve()}:/other\n"
        assert run(*show[:2], "-n", 2, *show[2:], LD_LIBRARY_PATH="") == 2 * f"{LIB.resolve()}\n"

    def test_without_the_folder_it_says_so(self):
        result = attempt(shutil.copy(BUILD / "hcomm-run", self.scratch), "--compat", "true")
        assert result.returncode == 125
        assert "HCOMM_BUILD_COMPAT" in result.stderr

    def test_a_program_for_cuda_12_shares_its_devices_with_nccl(self):
        stub = self.scratch / "libcudart.so.12"
        text = "".join(f"void {name}(void) {{}}\n" for name in CUDA12_NAMES)
        flags = ["-shared", "-Wl,-soname,libcudart.so.12,--default-symver"]
        run(CC, "-xc", "-", "-o", stub, *flags, text=text)
        program = self.scratch / "program"
        flags = ["-xnone", stub, f"-L{LIB}", "-lnccl"]
        run(CC, "-xc", "-", "-o", program, *flags, text=CUDA12_PROGRAM)
        assert "cudaSetDevice@libcudart.so.12" in run(os.environ["NM"], "-D", program)
        assert run(BUILD / "hcomm-run", "--compat", program) == "9 5 5"

    def test_variables_choose_the_devices(self):
        program = self.scratch / "count"
        flags = [f"-I{BUILD}/compat/include", f"-L{LIB}", "-lcudart"]
        run(CC, "-xc", "-", "-o", program, *flags, text=COUNT_DEVICES)
        for devices, visible, expected in [
            ("16", "12,3", "cudaSuccess 2 12"),
            ("", "5,8,1", "cudaSuccess 1 5"),
            ("", "", "cudaErrorNoDevice 0 0"),
            ("", "1,1", "cudaErrorInvalidDevice 0 0"),
            ("many", "0", "cudaErrorInitializationError 0 0"),
        ]:
            variables = {"HCOMM_COMPAT_DEVICES": devices, "CUDA_VISIBLE_DEVICES": visible}
            assert run(BUILD / "hcomm-run", "--compat", program, **variables) == expected


if __name__ == "__main__":
    unittest.main()
