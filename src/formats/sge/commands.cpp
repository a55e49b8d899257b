#include "formats/sge/commands.h"

#include "formats/flags.h"

namespace berth::formats::sge {

const Options& qsub_options() {
  // -pe and -soft are left to the caller: the one takes two values, and the other changes what follows.
  static const Options table = options_from(
      "@= a= ac= ar= A= b= binding= c= ckpt= clear cwd C= dc= display= dl= e= h hard hold_jid= hold_jid_ad= i= j= js= "
      "jsv= l= m= M= masterq= N= notify now= o= P= p= pe= pty= q= R= r= sc= shell= soft sync= S= t= tc= terse v= "
      "verify V w= wd= "
      // Open Cluster Scheduler's own.
      "bamount= bfilter= binstance= bsort= bstart= bstop= bstrategy= btype= bunit= dept= par= scope=");
  return table;
}

}  // namespace berth::formats::sge
