description: Your SLURM site. These keys change no result.
type: object
additionalProperties: false
default: {}
properties:
  account:
    description: The account to charge. Without one, the SLURM plugin looks yours up.
    type: [string, "null"]
    default: null
  partition:
    description: The partition for jobs without a GPU. Without one, the cluster's default.
    type: [string, "null"]
    default: null
  gpu_partition:
    description: The partition for jobs with a GPU. Without one, `partition`.
    type: [string, "null"]
    default: null
  gpu_type:
    description: The type of GPU to ask for, as `sinfo -o %G` names it. Without one, any.
    type: [string, "null"]
    pattern: "^[A-Za-z0-9_.]+$" # All that the SLURM plugin passes on.
    default: null
  gres:
    description: Ask for GPUs with `--gres`, on a site that refuses `--gpus`.
    type: boolean
    default: false
  gpu_memory_gb:
    description: The memory of one GPU. A model that needs more is given several.
    type: number
    exclusiveMinimum: 0
    default: 40
