#include "formats/slurm/keys.h"

#include <algorithm>

#include "base/text.h"

namespace berth::formats::slurm {
namespace {

// As the last version of each release from 14.03 to 26.05 reads them, and the development of 26.11. "Key>A~B<C" came
// with A, is ignored from B, and stops Slurm from C. Slurm often refuses a key years before its parser forgets it.
constexpr std::string_view kClusterKeys =
    "AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost>20.02 AccountingStorageHost "
    "AccountingStorageLoc<20.11 AccountingStorageParameters>20.11 AccountingStoragePass AccountingStoragePort "
    "AccountingStorageTRES>15.08 AccountingStorageType AccountingStorageUser~25.11 AccountingStoreFlags>21.08 "
    "AccountingStoreJobComment<21.08 AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInfinibandType "
    "AcctGatherInterconnectType>17.11 AcctGatherNodeFreq AcctGatherProfileType AllowSpecResourcesUsage>14.11 "
    "AuthAltParameters>20.11 AuthAltTypes>19.05 AuthInfo AuthType BackupAddr BackupController BatchStartTimeout "
    "BcastExclude>21.08 BcastParameters>21.08 BurstBufferParameters>15.08 BurstBufferType>15.08 "
    "CacheGroups~17.11<21.08 CertgenParameters>25.05 CertgenType>25.05 CertmgrParameters>24.11 CertmgrType>24.11 "
    "CheckpointType~20.02<21.08 ChosLoc>14.11~18.08<20.11 CliFilterParameters>25.11 CliFilterPlugins>19.05 "
    "ClusterName CommunicationParameters>18.08 CompleteWait ControlAddr ControlMachine CoreSpecPlugin~24.05 "
    "CpuFreqDef>14.11 CpuFreqGovernors>15.08 CredType>19.05 CryptoType DataParserParameters>24.11 DebugFlags "
    "DefaultStorageHost<21.08 DefaultStorageLoc<21.08 DefaultStoragePass<21.08 DefaultStoragePort<21.08 "
    "DefaultStorageType<21.08 DefaultStorageUser<21.08 DefCPUPerGPU>18.08 DefMemPerCPU DefMemPerGPU>18.08 "
    "DefMemPerNode DefRuntimePlugin>26.11 DependencyParameters>20.02 DisableRootJobs DownNodes DynAllocPort<15.08 "
    "EioTimeout>15.08 EnforcePartLimits Epilog EpilogMsgTime EpilogSlurmctld EpilogTimeout>25.05 ExtSensorsFreq~23.11 "
    "ExtSensorsType~23.11 FairShareDampeningFactor FastSchedule~20.02 FederationParameters>17.11 FirstJobId "
    "FrontendName<25.05 GetEnvTimeout~25.05 GpuFreqDef>19.05 GresTypes GroupUpdateForce GroupUpdateTime "
    "HashPlugin>24.05 HealthCheckInterval HealthCheckNodeState HealthCheckProgram HealthCheckTimeout>26.05 "
    "HttpParserType>25.11 InactiveLimit InteractiveStepOptions>20.11 JobAcctGatherFrequency JobAcctGatherParams "
    "JobAcctGatherType JobCheckpointDir~20.02<21.08 JobCompHost JobCompLoc JobCompParams>20.02 JobCompPass "
    "JobCompPassScript>25.11 JobCompPort JobCompType JobCompUser JobContainerType JobCredentialPrivateKey~23.11 "
    "JobCredentialPublicCertificate~23.11 JobFileAppend JobRequeue JobSubmitPlugins KeepAliveTime KillOnBadExit "
    "KillWait LaunchParameters>15.08 LaunchType~23.02 Layouts>14.11<20.11 LicenseParameters>26.05 Licenses "
    "LogTimeFormat MailDomain>17.02 MailProg MaxArraySize MaxBatchRequeue>23.02 MaxDBDMsgs>20.02 MaxJobCount MaxJobId "
    "MaxMemPerCPU MaxMemPerNode MaxNodeCount>22.05 MaxStepCount MaxTasksPerNode MCSParameters>16.05 MCSPlugin>16.05 "
    "MemLimitEnforce>14.11<20.02 MessageTimeout MetricsAuthUsers>26.05 MetricsParameters>26.05 MetricsType>25.11 "
    "MinJobAge MpiDefault MpiParams MsgAggregationParams>15.08<20.11 NamespaceType>25.11 NodeFeaturesPlugins>16.05 "
    "NodeName NodeSet>20.02 OverTimeLimit PartitionName PluginDir PlugStackConfig PowerAction>26.05 "
    "PowerParameters>15.08~24.05 PowerPlugin>15.08~24.05 PreemptExemptTime>19.05 PreemptMode PreemptParameters>23.02 "
    "PreemptType PrEpParameters>20.02 PrEpPlugins>20.02 PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall "
    "PriorityFlags PriorityMaxAge PriorityParameters>14.11 PrioritySiteFactorParameters>19.05 "
    "PrioritySiteFactorPlugin>19.05 PriorityType PriorityUsageResetPeriod PriorityWeightAge PriorityWeightAssoc>19.05 "
    "PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES>15.08 "
    "PrivateData ProctrackType Prolog PrologEpilogTimeout>15.08 PrologFlags PrologSlurmctld PrologTimeout>25.05 "
    "PropagatePrioProcess PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram ReconfigFlags "
    "RequeueExit>14.11 RequeueExitHold>14.11 ResumeFailProgram>18.08 ResumeProgram ResumeRate ResumeTimeout "
    "ResvEpilog ResvOverRun ResvProlog ReturnToService RoutePlugin>14.11 SallocDefaultCommand<20.11 "
    "SbcastParameters>17.02 SchedulerAuth~14.03<24.05 SchedulerParameters SchedulerPort~17.02<21.08 "
    "SchedulerRootFilter<21.08 SchedulerTimeSlice SchedulerType ScronParameters>20.11 SelectType SelectTypeParameters "
    "SerializerParameters>26.11 SerializerPlugins>26.11 SlurmctldAddr>18.08 SlurmctldDebug SlurmctldHost>18.08 "
    "SlurmctldHttpAuthParameters>26.05 SlurmctldLogFile SlurmctldParameters>18.08 SlurmctldPidFile "
    "SlurmctldPlugstack<23.02 SlurmctldPort SlurmctldPrimaryOffProg>18.08 SlurmctldPrimaryOnProg>18.08 "
    "SlurmctldSyslogDebug>17.11 SlurmctldTimeout SlurmdDebug SlurmdHttpAuthParameters>26.05 SlurmdLogFile "
    "SlurmdParameters>18.08 SlurmdPidFile SlurmdPlugstack<17.11 SlurmdPort SlurmdSpoolDir SlurmdSyslogDebug>17.11 "
    "SlurmdTimeout SlurmdUser SlurmrestdHttpAuthParameters>26.11 SlurmrestdParameters>26.11 SlurmSchedLogFile "
    "SlurmSchedLogLevel SlurmstepdParameters>26.11 SlurmUser SrunEpilog SrunPortRange>14.11 SrunProlog "
    "StateSaveLocation SuspendExcNodes SuspendExcParts SuspendExcStates>23.02 SuspendProgram SuspendRate SuspendTime "
    "SuspendTimeout SwitchParameters>21.08 SwitchType TaskEpilog TaskPlugin TaskPluginParam TaskProlog "
    "TCPTimeout>16.05 TLSParameters>24.05 TLSType>24.05 TmpFS TopologyParam>15.08 TopologyPlugin TrackWCKey TreeWidth "
    "UnkillableStepProgram UnkillableStepTimeout UrlParserType>25.11 UsePAM VSizeFactor WaitTime X11Parameters>18.08";
constexpr std::string_view kNodeKeys =
    "BcastAddr>20.02 Boards CoreSpecCount>14.11 CoresPerSocket CpuBind>18.08 CPUs CPUSpecList>14.11 Feature "
    "Features>16.05 Gres GresConf>25.11 MemSpecLimit>14.11 NodeAddr NodeHostname Parameters>25.11 Port Procs "
    "RealMemory Reason RestrictedCoresPerGPU>24.05 Sockets SocketsPerBoard State SuspendTime>26.05 ThreadsPerCore "
    "TmpDisk Topology>25.05 TRESWeights>17.02 Weight";
constexpr std::string_view kPartitionKeys =
    "AllocNodes AllowAccounts AllowGroups AllowQos Alternate CpuBind>18.08 Default DefaultTime DefCPUPerGPU>18.08 "
    "DefMemPerCPU DefMemPerGPU>18.08 DefMemPerNode DenyAccounts DenyQos DisableRootJobs Exclusive>26.05 "
    "ExclusiveTopo>24.05 ExclusiveUser>15.08 GraceTime Hidden LLN MaxCPUsPerNode MaxCPUsPerSocket>23.02 MaxMemPerCPU "
    "MaxMemPerNode MaxNodes MaxTime MinNodes Nodes OverSubscribe>16.05 OverTimeLimit>17.02 PowerDownOnIdle>23.02 "
    "PreemptMode Priority PriorityJobFactor>16.05 PriorityTier>16.05 QOS>15.08 ReqResv ResumeTimeout>21.08 RootOnly "
    "SelectTypeParameters Shared State SuspendTime>21.08 SuspendTimeout>21.08 Topology>25.05 TRESBillingWeights>15.08";
constexpr std::string_view kCgroupKeys =
    "AllowedDevicesFile~22.05 AllowedKmemSpace>17.02<23.11 AllowedRAMSpace AllowedSwapSpace CgroupAutomount~23.11 "
    "CgroupJobIdPaths>26.05 CgroupMountpoint CgroupPlugin>21.08 CgroupReleaseAgentDir~17.11<22.05 CgroupSlice>25.11 "
    "CgroupSubsystems<17.11 ConstrainCores ConstrainDevices ConstrainKmemSpace>17.02<23.11 ConstrainRAMSpace "
    "ConstrainSwapSpace EnableControllers>23.02 EnableExtraControllers>25.05 IgnoreSystemd>22.05 "
    "IgnoreSystemdOnFailure>22.05 MaxKmemPercent>17.02<23.11 MaxRAMPercent MaxSwapPercent MemoryLimitEnforcement "
    "MemoryLimitThreshold MemorySwappiness>17.11 MinKmemSpace>17.02<23.11 MinRAMSpace RootOwnedCgroups>23.02<23.11 "
    "SignalChildrenProcesses>23.11 SystemdTimeout>24.05 TaskAffinity~21.08<22.05";
constexpr std::string_view kGresKeys =
    "AutoDetect>19.05 Cores>17.11 Count CPUs File Files>19.05 Flags>20.02 Link>18.08 Links>18.08 MultipleFiles>20.11 "
    "Name NodeName Type>14.11";
constexpr std::string_view kPowerActionKeys = "Location Program";

std::vector<Key> read_keys(std::string_view list) {
  std::vector<Key> keys;
  for (const std::string_view entry : words(list)) {
    const auto [start, gone] = cut(entry, '<');
    const auto [head, ignored] = cut(start, '~');
    const auto [name, since] = cut(head, '>');
    keys.push_back({.name = name,
                    .since = parse_release(since).value_or(0),
                    .ignored = parse_release(ignored).value_or(0),
                    .gone = parse_release(gone).value_or(0)});
  }
  return keys;
}

}  // namespace

Result<Release> parse_release(std::string_view text) {
  const auto [year_text, rest] = cut(text, '.');
  const auto year = to_number<Release>(year_text);
  const auto month = to_number<Release>(cut(rest, '.').first);
  if (!year || !month || *year < 14 || *year > 99 || *month < 1 || *month > 12)
    return bad_input("{} is not a version of Slurm", quote(text)).help("write it as `sinfo -V` does, such as 23.11");
  return (*year * 100) + *month;
}

std::string format_release(Release release) { return fmt::format("{}.{:02}", release / 100, release % 100); }

const std::vector<Key>& keys_of(Section section) {
  static const std::map<Section, std::vector<Key>> keys = {
      {Section::kCluster, read_keys(kClusterKeys)},     {Section::kNode, read_keys(kNodeKeys)},
      {Section::kPartition, read_keys(kPartitionKeys)}, {Section::kGres, read_keys(kGresKeys)},
      {Section::kCgroup, read_keys(kCgroupKeys)},       {Section::kPowerAction, read_keys(kPowerActionKeys)},
  };
  return keys.at(section);
}

const Key* find_key(Section section, std::string_view name) {
  const std::vector<Key>& keys = keys_of(section);
  const auto found = std::ranges::find_if(keys, [&](const Key& key) { return same_but_for_case(key.name, name); });
  return found == keys.end() ? nullptr : &*found;
}

}  // namespace berth::formats::slurm
