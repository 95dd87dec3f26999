# cython: language_level=3
"""A QEMU 7.2 plugin that counts the executions of each basic block.

At each getppid system call it appends a record (address, instruction count, execution count) of
three uint64 for each block run since the last call, then a record of zeros, to $BLOCK_COUNTS_PATH.
It never calls Python.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.stdio cimport FILE, fflush, fopen, fwrite
from libc.stdlib cimport abort, getenv

cdef extern from * nogil:
    """
    /* From qemu-plugin.h, which Debian does not package. */
    int qemu_plugin_version = 1;
    uint64_t qemu_plugin_tb_vaddr(void*);
    size_t qemu_plugin_tb_n_insns(void*);
    void qemu_plugin_register_vcpu_tb_exec_inline(void*, int, uint64_t*, uint64_t);
    void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void*);
    void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void*);
    """
    uint64_t qemu_plugin_tb_vaddr(void*)
    size_t qemu_plugin_tb_n_insns(void*)
    void qemu_plugin_register_vcpu_tb_exec_inline(void*, int, uint64_t*, uint64_t)
    void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void*)
    void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void*)

cdef enum:
    MAX_BLOCK_COUNT = 1 << 22
    INLINE_ADD = 0
    GETPPID = 173  # on aarch64


cdef struct Block:
    uint64_t address, instruction_count, execution_count


cdef Block blocks[MAX_BLOCK_COUNT]
cdef size_t block_count
cdef FILE* output


cdef void add_block(uint64_t plugin, void* translation) noexcept nogil:
    global block_count
    if block_count == MAX_BLOCK_COUNT:
        abort()
    cdef Block* block = &blocks[block_count]
    block_count += 1
    block.address = qemu_plugin_tb_vaddr(translation)
    block.instruction_count = qemu_plugin_tb_n_insns(translation)
    qemu_plugin_register_vcpu_tb_exec_inline(translation, INLINE_ADD, &block.execution_count, 1)


cdef void write_counts(uint64_t plugin, unsigned int cpu, int64_t syscall) noexcept nogil:
    cdef Block separator = Block(0, 0, 0)
    cdef size_t index
    if syscall != GETPPID:
        return
    for index in range(block_count):
        if blocks[index].execution_count:
            fwrite(&blocks[index], sizeof(Block), 1, output)
            blocks[index].execution_count = 0
    fwrite(&separator, sizeof(Block), 1, output)
    fflush(output)


cdef public int qemu_plugin_install(uint64_t plugin) noexcept nogil:
    global output
    output = fopen(getenv("BLOCK_COUNTS_PATH"), "wb")
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, <void*>add_block)
    qemu_plugin_register_vcpu_syscall_cb(plugin, <void*>write_counts)
    return output == NULL
