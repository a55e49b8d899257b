#include "check/check.h"

#include "cli/findings.h"
#include "support.h"

namespace berth {
namespace {

using testing::Contains;
using testing::Not;

Strings rules_found(const std::map<std::string, std::string>& files, std::string_view release = "",
                    bool with_notes = true) {
  check::Library library;
  for (const auto& [name, text] : files) must(library.add_text("/site/" + name, text));
  const auto sites = must(library.sites(
      release.empty() ? std::nullopt : std::optional(must(formats::slurm::parse_release(release))), false));
  Strings rules;
  for (const Finding& finding : check::check_sites(sites)) {
    if (with_notes || finding.severity != Severity::kNote) rules.push_back(finding.rule);
  }
  return rules;
}

// `side` is '-' for the faulty example and '+' for the mended one.
Strings rules_found_in(const check::Rule& rule, char side) {
  std::map<std::string, std::string> files;
  std::string name;
  std::string_view release;
  for (const std::string_view line : split(rule.example, '\n')) {
    if (line.starts_with("-- ")) {
      name = words(line)[1];
      if (contains(line, "--slurm-version")) release = words(line).back();
      files[name] = name.ends_with(".sh") && rule.name != "no-shebang" ? "#!/bin/bash\n" : "";
    } else if (line.front() == ' ' || line.front() == side) {
      files[name] += std::string(line.substr(1)) + "\n";
    }
  }
  return rules_found(files, release);
}

TEST(Rules, EachFindsItsExampleAndLeavesTheMendedOneAlone) {
  std::set<std::string_view> names;
  for (const check::Rule& rule : cli::all_rules()) {
    EXPECT_TRUE(names.insert(rule.name).second) << rule.name;
    if (rule.example.empty()) continue;
    EXPECT_THAT(rules_found_in(rule, '-'), Contains(rule.name));
    EXPECT_THAT(rules_found_in(rule, '+'), Not(Contains(rule.name)));
  }
}

TEST(Sites, APartitionMayHaveTheNameOfANode) {
  EXPECT_THAT(
      rules_found({{"slurm.conf", "GresTypes=gpu\nNodeName=big Gres=gpu:1\nPartitionName=big Nodes=big Default=YES\n"},
                   {"nodes.txt", "NodeName=big CPUTot=1 Gres=gpu:1 State=DOWN\nPartitionName=big TotalNodes=1\n"},
                   {"job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1\n"}}),
      Contains("request-cannot-run"));
}

struct ScriptRow {
  const char* request;
  const char* body;
  const char* rule;  // Empty if the script is sound.
};

void expect_rules(std::initializer_list<ScriptRow> rows) {
  for (const ScriptRow& row : rows) {
    const Strings found =
        rules_found({{"job.sh", fmt::format("#!/bin/bash\n#SBATCH {}\n{}\n", row.request, row.body)}}, "", false);
    if (*row.rule == '\0') {
      EXPECT_THAT(found, IsEmpty()) << row.body;
    } else {
      EXPECT_THAT(found, Contains(row.rule)) << row.body;
    }
  }
}

TEST(Scripts, ValuesAreFollowedThroughVariablesFunctionsAndInnerShells) {
  const char* const wrong = "workers-do-not-match-gpus";
  expect_rules({
      {"-N1 -G2", "n=2; m=$((n * 2)); torchrun --nproc_per_node $m t.py", wrong},
      {"-N1 -G2", "run=\"python -u -m torch.distributed.run --nproc_per_node=4\"; time $run t.py", wrong},
      {"-N1 -G2", "o=(--nproc-per-node 4); conda run -n x torchrun \"${o[@]}\" t.py", wrong},
      {"-N1 -G2", "go() { torchrun --nproc-per-node \"$1\" t.py; }\ngo 4", wrong},
      {"-N1 -G2", "export n=4; srun apptainer exec --nv a.sif bash -c 'torchrun --nproc-per-node $n t.py'", wrong},
      {"-N1 -G2", "c='torchrun --nproc-per-node 4 t.py'; eval \"$c\"", wrong},
      {"-N2 -G8", "srun torchrun --nnodes 2 --nproc-per-node $SLURM_GPUS --rdzv-backend c10d --rdzv-endpoint $h t.py",
       wrong},
      {"-N2 --gres=gpu:4", "srun accelerate launch --num_machines 2 --num_processes 4 --config_file c t.py", wrong},
      {"-N1 -G2", "n=4; if small; then n=2; fi; torchrun --nproc-per-node $n t.py", ""},
      {"-N1 -G2", "n=2; (n=4); torchrun --nproc-per-node $n t.py", ""},
      {"-N1 -G2", "torchrun --nproc-per-node ${N:-4} t.py", ""},
      {"-N1 -G2", "echo torchrun --nproc-per-node 4 t.py # torchrun", ""},
      {"-N1 -G2", "torchrun $OPTIONS t.py", ""},
  });
}

TEST(Scripts, ItMattersWhichShellExpandsAVariable) {
  const char* const request = "-N2 --ntasks-per-node=4 --gres=gpu:4";
  expect_rules({
      {request, "srun bash -c \"python t.py --rank $SLURM_PROCID\"", "expanded-too-early"},
      {request, R"(srun bash -c "python t.py --rank \$SLURM_PROCID")", ""},
      {request, "export RANK=$SLURM_PROCID\nsrun python t.py", "expanded-too-early"},
      {request, "srun bash <<END\npython t.py --rank $SLURM_PROCID\nEND", "expanded-too-early"},
      {request, "srun bash <<'END'\npython t.py --rank $SLURM_PROCID\nEND", ""},
      {request, "srun bash -c 'MASTER_ADDR=$(hostname) python t.py'", "no-common-address"},
      {request, "MASTER_ADDR=$(hostname) srun python t.py", ""},
      {request, "export MASTER_ADDR=$(scontrol show hostnames $SLURM_NODELIST)\nsrun python t.py", "no-common-address"},
      {request,
       "cat >pin <<'END'\n#!/bin/sh\nexport CUDA_VISIBLE_DEVICES=$SLURM_PROCID\nexec \"$@\"\nEND\nsrun ./pin ./a",
       "host-id-as-ordinal"},
      {request,
       "cat >pin <<'END'\n#!/bin/sh\nexport CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec \"$@\"\nEND\nsrun ./pin ./a", ""},
      {request, "srun bash -c 'python t.py --local-rank $OMPI_COMM_WORLD_LOCAL_RANK'", "unset-variable"},
      {request, "srun python t.py --world-size $((SLURM_TASKS_PER_NODE * 2))", "not-a-number"},
  });
}

TEST(Scripts, WhatIsOnlyProbableOrIsToBeFilledInIsNoFault) {
  expect_rules({
      {"--account=<project> --gres=gpu:<n> --time=HH:MM:SS", "python t.py --device cuda", ""},
      {"--gres=gpu:{{ cards|int }} -p !TBG_queue --mem=XXXmemXXX", "python t.py --device cuda", ""},
      {"--gres=gpu:1 --gpu_cmode=shared --image=x", "python t.py", ""},
      {"-N1 --gres=gpu:4", "export CUDA_VISIBLE_DEVICES=0,1,2,3\npython t.py", ""},
      {"-N1 --gres=gpu:1", "echo \"CUDA_VISIBLE_DEVICES=\"$CUDA_VISIBLE_DEVICES\n##SBATCH -N 9\npython t.py", ""},
      {"-N1 --exclusive", "python t.py --device cuda", ""},
      {"-N1 -G1\n#SBATCH hetjob\n#SBATCH -N4 -G8", "srun a : b", ""},
      {"-t 5", "cat >next.sh <<END\n#!/bin/sh\n#SBATCH -G1\npython t.py --device cuda\nEND\nsbatch next.sh", ""},
  });
}

TEST(Scripts, JobsWithinJobsAndEveryBranchOfATemplateAreChecked) {
  expect_rules({
      {"-t 5", "sbatch <<END\n#!/bin/sh\n#SBATCH -t 5\npython t.py --device cuda\nEND", "no-gpu-requested"},
      {"-t 5", "sbatch -G1 --wrap 'python t.py --device cuda:1'", "device-beyond-grant"},
      {"-t 5\n{% if big %}\n#SBATCH -G 2\n{% else %}\n#SBATCH -c 2\n{% endif %}", "python t.py --cuda",
       "no-gpu-requested"},
      {"-t 5\n{% if big %}\n#SBATCH -G 2\n{% else %}\n#SBATCH -G 1\n{% endif %}", "python t.py --cuda", ""},
      {"-N1 -G2", "for i in 0 1 2; do CUDA_VISIBLE_DEVICES=$i ./a & done; wait", "device-beyond-grant"},
      {"-N1 -G2", "for f in a b; do ./fold $f & done; wait", "idle-gpus"},
  });
}

}  // namespace
}  // namespace berth
