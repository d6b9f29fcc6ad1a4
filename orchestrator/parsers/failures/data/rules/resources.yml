# Memory, disk and ports. These come early: other errors often quote them as their reason.
rules:
  - id: shared-memory-full
    category: disk
    pattern: '(?i)insufficient shared memory|out of shared memory|/dev/shm.*No space left|unable to (write to file|allocate shared memory).*(</torch_|shm)|Error while creating shared memory segment'
    suggestion: '`/dev/shm` is full. Give the container more (`--shm-size` or `--ipc=host`), or use fewer data loader workers.'
    suggestion_zh: '`/dev/shm` 已满。请增大容器的共享内存（`--shm-size` 或 `--ipc=host`），或减少数据加载进程数。'
    must_match: ['ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).']
    must_not_match: ['--shm-size=64g']
  - id: disk-full
    category: disk
    pattern: '(?i)No space left on device|Disk quota exceeded|\bENOSPC\b|not enough (free )?(disk )?space|insufficient disk|disk is full|PytorchStreamWriter failed writing|(磁盘|存储)(空间|配额)?(不足|已满)|设备上没有(剩余)?空间'
    suggestion: The node's disk is full. Remove old images, caches and checkpoints, then re-run.
    suggestion_zh: 节点磁盘已满。请清理旧镜像、缓存和检查点后重跑。
    must_match: ['OSError: [Errno 28] No space left on device', '写入失败：磁盘空间不足']
    must_not_match: ['disk space: 1.2T free']
  - id: disk-broken
    category: disk
    pattern: 'Read-only file system|Input/output error|Stale (NFS )?file handle|Structure needs cleaning'
    weight: 8
    suggestion: A file system on the node is read-only or failing. Check the mount, or re-run on another node.
    suggestion_zh: 节点上的文件系统只读或故障。请检查挂载，或换一个节点重跑。
    must_match: ["OSError: [Errno 30] Read-only file system: '/data'"]
    must_not_match: ['mounted read-only']
  - id: host-memory
    category: out_of_memory
    pattern: '(?i)Out of memory: Kill|oom[-_ ]?kill(ed|er)?\b|std::bad_alloc|DefaultCPUAllocator: (can.t|not enough)|Cannot allocate memory|^MemoryError:?$|ArrayMemoryError|java\.lang\.OutOfMemoryError|heap out of memory|memory exhausted|Killed signal terminated program|(主机|系统)内存(不足|溢出)'
    unless: '(?i)OOMKilled.?[:=] ?false|oom.kill\w*[ =:]+0'
    suggestion: The node ran out of main memory. Use fewer workers or compile jobs (`MAX_JOBS`), or raise the container's memory limit.
    suggestion_zh: 节点内存耗尽。请减少工作进程数或编译并行数（`MAX_JOBS`），或提高容器内存上限。
    must_match: ['c++: fatal error: Killed signal terminated program cc1plus', 'MemoryError']
    must_not_match: ['"OOMKilled": false']
  - id: device-memory
    category: out_of_memory
    pattern: '(?i)\bout of (device )?memory\b|OutOfMemoryError|ResourceExhausted|RESOURCE_EXHAUSTED|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|_STATUS_ALLOC_FAILED|XPUERR_NOMEM|NO_ENOUGH_WORKSPACE|xpu_?malloc.{0,30}fail|(failed|unable) to allocate [\d.]+ ?(bytes|[MG]i?B)|No available memory for the cache|Free memory on device .* less than|larger than the (maximum number of tokens that can be stored in|available) KV cache|(显存|内存)(不足|溢出|耗尽)'
    suggestion: The card ran out of memory. Lower the batch size or sequence length, or turn on recomputation. If the job used to fit, look for another process on the card.
    suggestion_zh: 显存不足。请减小批大小或序列长度，或开启重计算。如果以前能跑通，请检查卡上是否有其他进程。
    must_match: ['torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB', 'Out of memory error on XPU 0. Cannot allocate 2GB', '显存不足']
    must_not_match: ['retry_on_out_of_memory=False']
  - id: killed
    category: out_of_memory
    pattern: '^Killed$|\d+ Killed\b|(?i:exit(ed)? ?(with )?(code|status)):? (137|-9)\b|status failed .* code -9\b|return code = -9\b|(signal:?|died with <Signals\.|Signal 9 \() ?(SIGKILL|Killed)|已杀死'
    weight: 7
    suggestion: The process got SIGKILL, most often from the kernel when main memory runs out. Check `dmesg` on the node and the container's memory limit.
    suggestion_zh: 进程收到 SIGKILL，多为内存耗尽后被内核终止。请查看节点的 `dmesg` 和容器内存上限。
    must_match: ['run.sh: line 4:  3121 Killed    python train.py']
    must_not_match: ['Killed 3 stale workers']
  - id: port-in-use
    category: port_conflict
    pattern: '(?i)address (already )?in use|EADDRINUSE|port is already allocated|\bport\b.{0,40}(already (in use|used|occupied|bound)|is (in use|occupied))|端口.{0,30}(占用|冲突)|地址已(在|被)使用'
    suggestion: Another process holds the port. Use `$TESTYARD_PORT`, which is this job's own, instead of a fixed number.
    suggestion_zh: 端口已被其他进程占用。请使用本任务专属的 `$TESTYARD_PORT`，不要写死端口号。
    must_match: ['OSError: [Errno 98] Address already in use', '端口 8188 已被占用']
    must_not_match: ['listening on port 8188']
