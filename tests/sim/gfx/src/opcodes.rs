//! The names of the opcodes, as in AMD's "Instinct MI200 Instruction Set Architecture".
//!
//! Each list counts up from 0, and a number in it moves the count.

use std::sync::LazyLock;

/// The names of one format's opcodes, without the format's prefix.
pub(crate) type Names = LazyLock<Vec<Option<&'static str>>>;

fn numbered(list: &'static str) -> Vec<Option<&'static str>> {
    let mut names = Vec::new();
    for word in list.split_whitespace() {
        match word.parse() {
            Ok(opcode) => names.resize(opcode, None),
            Err(_) => names.push(Some(word)),
        }
    }
    names
}

macro_rules! names {
    ($($format:ident = $list:literal)*) => {
        $(pub(crate) static $format: Names = LazyLock::new(|| numbered($list));)*
    };
}

names! {
    SOP2 = "add_u32 sub_u32 add_i32 sub_i32 addc_u32 subb_u32 min_i32 min_u32 max_i32 max_u32
        cselect_b32 cselect_b64 and_b32 and_b64 or_b32 or_b64 xor_b32 xor_b64 andn2_b32 andn2_b64
        orn2_b32 orn2_b64 nand_b32 nand_b64 nor_b32 nor_b64 xnor_b32 xnor_b64 lshl_b32 lshl_b64
        lshr_b32 lshr_b64 ashr_i32 ashr_i64 bfm_b32 bfm_b64 mul_i32 bfe_u32 bfe_i32 bfe_u64 bfe_i64
        cbranch_g_fork absdiff_i32 rfe_restore_b64 mul_hi_u32 mul_hi_i32 lshl1_add_u32 lshl2_add_u32
        lshl3_add_u32 lshl4_add_u32 pack_ll_b32_b16 pack_lh_b32_b16 pack_hh_b32_b16"
    SOPK = "movk_i32 cmovk_i32 cmpk_eq_i32 cmpk_lg_i32 cmpk_gt_i32 cmpk_ge_i32 cmpk_lt_i32
        cmpk_le_i32 cmpk_eq_u32 cmpk_lg_u32 cmpk_gt_u32 cmpk_ge_u32 cmpk_lt_u32 cmpk_le_u32 addk_i32
        mulk_i32 cbranch_i_fork getreg_b32 setreg_b32 20 setreg_imm32_b32 call_b64"
    SOP1 = "mov_b32 mov_b64 cmov_b32 cmov_b64 not_b32 not_b64 wqm_b32 wqm_b64 brev_b32 brev_b64
        bcnt0_i32_b32 bcnt0_i32_b64 bcnt1_i32_b32 bcnt1_i32_b64 ff0_i32_b32 ff0_i32_b64 ff1_i32_b32
        ff1_i32_b64 flbit_i32_b32 flbit_i32_b64 flbit_i32 flbit_i32_i64 sext_i32_i8 sext_i32_i16
        bitset0_b32 bitset0_b64 bitset1_b32 bitset1_b64 getpc_b64 setpc_b64 swappc_b64 rfe_b64
        and_saveexec_b64 or_saveexec_b64 xor_saveexec_b64 andn2_saveexec_b64 orn2_saveexec_b64
        nand_saveexec_b64 nor_saveexec_b64 xnor_saveexec_b64 quadmask_b32 quadmask_b64 movrels_b32
        movrels_b64 movreld_b32 movreld_b64 cbranch_join 48 abs_i32 50 set_gpr_idx_idx
        andn1_saveexec_b64 orn1_saveexec_b64 andn1_wrexec_b64 andn2_wrexec_b64 bitreplicate_b64_b32"
    SOPC = "cmp_eq_i32 cmp_lg_i32 cmp_gt_i32 cmp_ge_i32 cmp_lt_i32 cmp_le_i32 cmp_eq_u32 cmp_lg_u32
        cmp_gt_u32 cmp_ge_u32 cmp_lt_u32 cmp_le_u32 bitcmp0_b32 bitcmp1_b32 bitcmp0_b64 bitcmp1_b64
        setvskip set_gpr_idx_on cmp_eq_u64 cmp_lg_u64"
    SOPP = "nop endpgm branch wakeup cbranch_scc0 cbranch_scc1 cbranch_vccz cbranch_vccnz
        cbranch_execz cbranch_execnz barrier setkill waitcnt sethalt sleep setprio sendmsg
        sendmsghalt trap icache_inv incperflevel decperflevel ttracedata cbranch_cdbgsys
        cbranch_cdbguser cbranch_cdbgsys_or_user cbranch_cdbgsys_and_user endpgm_saved
        set_gpr_idx_off set_gpr_idx_mode endpgm_ordered_ps_done"
    SMEM = "load_dword load_dwordx2 load_dwordx4 load_dwordx8 load_dwordx16 scratch_load_dword
        scratch_load_dwordx2 scratch_load_dwordx4 buffer_load_dword buffer_load_dwordx2
        buffer_load_dwordx4 buffer_load_dwordx8 buffer_load_dwordx16 16 store_dword store_dwordx2
        store_dwordx4 21 scratch_store_dword scratch_store_dwordx2 scratch_store_dwordx4
        buffer_store_dword buffer_store_dwordx2 buffer_store_dwordx4 32 dcache_inv dcache_wb
        dcache_inv_vol dcache_wb_vol memtime memrealtime atc_probe atc_probe_buffer dcache_discard
        dcache_discard_x2"
    VOP2 = "cndmask_b32 add_f32 sub_f32 subrev_f32 fmac_f64 mul_f32 mul_i32_i24 mul_hi_i32_i24
        mul_u32_u24 mul_hi_u32_u24 min_f32 max_f32 min_i32 max_i32 min_u32 max_u32 lshrrev_b32
        ashrrev_i32 lshlrev_b32 and_b32 or_b32 xor_b32 mac_f32 madmk_f32 madak_f32 add_co_u32
        sub_co_u32 subrev_co_u32 addc_co_u32 subb_co_u32 subbrev_co_u32 add_f16 sub_f16 subrev_f16
        mul_f16 mac_f16 madmk_f16 madak_f16 add_u16 sub_u16 subrev_u16 mul_lo_u16 lshlrev_b16
        lshrrev_b16 ashrrev_i16 max_f16 min_f16 max_u16 max_i16 min_u16 min_i16 ldexp_f16 add_u32
        sub_u32 subrev_u32 dot2c_f32_f16 dot2c_i32_i16 dot4c_i32_i8 dot8c_i32_i4 fmac_f32
        pk_fmac_f16 xnor_b32"
    VOP1 = "nop mov_b32 readfirstlane_b32 cvt_i32_f64 cvt_f64_i32 cvt_f32_i32 cvt_f32_u32
        cvt_u32_f32 cvt_i32_f32 10 cvt_f16_f32 cvt_f32_f16 cvt_rpi_i32_f32 cvt_flr_i32_f32
        cvt_off_f32_i4 cvt_f32_f64 cvt_f64_f32 cvt_f32_ubyte0 cvt_f32_ubyte1 cvt_f32_ubyte2
        cvt_f32_ubyte3 cvt_u32_f64 cvt_f64_u32 trunc_f64 ceil_f64 rndne_f64 floor_f64 fract_f32
        trunc_f32 ceil_f32 rndne_f32 floor_f32 exp_f32 log_f32 rcp_f32 rcp_iflag_f32 rsq_f32 rcp_f64
        rsq_f64 sqrt_f32 sqrt_f64 sin_f32 cos_f32 not_b32 bfrev_b32 ffbh_u32 ffbl_b32 ffbh_i32
        frexp_exp_i32_f64 frexp_mant_f64 fract_f64 frexp_exp_i32_f32 frexp_mant_f32 clrexcp 55
        screen_partition_4se_b32 57 cvt_f16_u16 cvt_f16_i16 cvt_u16_f16 cvt_i16_f16 rcp_f16 sqrt_f16
        rsq_f16 log_f16 exp_f16 frexp_mant_f16 frexp_exp_i16_f16 floor_f16 ceil_f16 trunc_f16
        rndne_f16 fract_f16 sin_f16 cos_f16 exp_legacy_f32 log_legacy_f32 cvt_norm_i16_f16
        cvt_norm_u16_f16 sat_pk_u8_i16 81 swap_b32 accvgpr_mov_b32"
    VOP3 = "448 mad_legacy_f32 mad_f32 mad_i32_i24 mad_u32_u24 cubeid_f32 cubesc_f32 cubetc_f32
        cubema_f32 bfe_u32 bfe_i32 bfi_b32 fma_f32 fma_f64 lerp_u8 alignbit_b32 alignbyte_b32
        min3_f32 min3_i32 min3_u32 max3_f32 max3_i32 max3_u32 med3_f32 med3_i32 med3_u32 sad_u8
        sad_hi_u8 sad_u16 sad_u32 cvt_pk_u8_f32 div_fixup_f32 div_fixup_f64 div_scale_f32
        div_scale_f64 div_fmas_f32 div_fmas_f64 msad_u8 qsad_pk_u16_u8 mqsad_pk_u16_u8 mqsad_u32_u8
        mad_u64_u32 mad_i64_i32 mad_legacy_f16 mad_legacy_u16 mad_legacy_i16 perm_b32 fma_legacy_f16
        div_fixup_legacy_f16 cvt_pkaccum_u8_f32 mad_u32_u16 mad_i32_i16 xad_u32 min3_f16 min3_i16
        min3_u16 max3_f16 max3_i16 max3_u16 med3_f16 med3_i16 med3_u16 lshl_add_u32 add_lshl_u32
        add3_u32 lshl_or_b32 and_or_b32 or3_b32 mad_f16 mad_u16 mad_i16 fma_f16 div_fixup_f16 640
        add_f64 mul_f64 min_f64 max_f64 ldexp_f64 mul_lo_u32 mul_hi_u32 mul_hi_i32 ldexp_f32
        readlane_b32 writelane_b32 bcnt_u32_b32 mbcnt_lo_u32_b32 mbcnt_hi_u32_b32 655 lshlrev_b64
        lshrrev_b64 ashrrev_i64 trig_preop_f64 bfm_b32 cvt_pknorm_i16_f32 cvt_pknorm_u16_f32
        cvt_pkrtz_f16_f32 cvt_pk_u16_u32 cvt_pk_i16_i32 cvt_pknorm_i16_f16 cvt_pknorm_u16_f16 668
        add_i32 sub_i32 add_i16 sub_i16 pack_b32_f16 mul_legacy_f32"
    VOP3P = "pk_mad_i16 pk_mul_lo_u16 pk_add_i16 pk_sub_i16 pk_lshlrev_b16 pk_lshrrev_b16
        pk_ashrrev_i16 pk_max_i16 pk_min_i16 pk_mad_u16 pk_add_u16 pk_sub_u16 pk_max_u16 pk_min_u16
        pk_fma_f16 pk_add_f16 pk_mul_f16 pk_min_f16 pk_max_f16 32 fma_mix_f32 fma_mixlo_f16
        fma_mixhi_f16 dot2_f32_f16 38 dot2_i32_i16 dot2_u32_u16 dot4_i32_i8 dot4_u32_u8 dot8_i32_i4
        dot8_u32_u4 48 pk_fma_f32 pk_mul_f32 pk_add_f32 pk_mov_b32 88 accvgpr_read_b32
        accvgpr_write_b32"
    DS = "add_u32 sub_u32 rsub_u32 inc_u32 dec_u32 min_i32 max_i32 min_u32 max_u32 and_b32 or_b32
        xor_b32 mskor_b32 write_b32 write2_b32 write2st64_b32 cmpst_b32 cmpst_f32 min_f32 max_f32
        nop add_f32 29 write_addtid_b32 write_b8 write_b16 add_rtn_u32 sub_rtn_u32 rsub_rtn_u32
        inc_rtn_u32 dec_rtn_u32 min_rtn_i32 max_rtn_i32 min_rtn_u32 max_rtn_u32 and_rtn_b32
        or_rtn_b32 xor_rtn_b32 mskor_rtn_b32 wrxchg_rtn_b32 wrxchg2_rtn_b32 wrxchg2st64_rtn_b32
        cmpst_rtn_b32 cmpst_rtn_f32 min_rtn_f32 max_rtn_f32 wrap_rtn_b32 add_rtn_f32 read_b32
        read2_b32 read2st64_b32 read_i8 read_u8 read_i16 read_u16 swizzle_b32 permute_b32
        bpermute_b32 add_u64 sub_u64 rsub_u64 inc_u64 dec_u64 min_i64 max_i64 min_u64 max_u64
        and_b64 or_b64 xor_b64 mskor_b64 write_b64 write2_b64 write2st64_b64 cmpst_b64 cmpst_f64
        min_f64 max_f64 write_b8_d16_hi write_b16_d16_hi read_u8_d16 read_u8_d16_hi read_i8_d16
        read_i8_d16_hi read_u16_d16 read_u16_d16_hi add_f64 96 add_rtn_u64 sub_rtn_u64 rsub_rtn_u64
        inc_rtn_u64 dec_rtn_u64 min_rtn_i64 max_rtn_i64 min_rtn_u64 max_rtn_u64 and_rtn_b64
        or_rtn_b64 xor_rtn_b64 mskor_rtn_b64 wrxchg_rtn_b64 wrxchg2_rtn_b64 wrxchg2st64_rtn_b64
        cmpst_rtn_b64 cmpst_rtn_f64 min_rtn_f64 max_rtn_f64 118 read_b64 read2_b64 read2st64_b64 124
        add_rtn_f64 126 condxchg32_rtn_b64
        152 gws_sema_release_all gws_init gws_sema_v gws_sema_br gws_sema_p gws_barrier
        182 read_addtid_b32 189 consume append 222 write_b96
        write_b128 254 read_b96 read_b128"
    MEMORY = "16 load_ubyte load_sbyte load_ushort load_sshort load_dword load_dwordx2 load_dwordx3
        load_dwordx4 store_byte store_byte_d16_hi store_short store_short_d16_hi store_dword
        store_dwordx2 store_dwordx3 store_dwordx4 load_ubyte_d16 load_ubyte_d16_hi load_sbyte_d16
        load_sbyte_d16_hi load_short_d16 load_short_d16_hi 64 atomic_swap atomic_cmpswap atomic_add
        atomic_sub atomic_smin atomic_umin atomic_smax atomic_umax atomic_and atomic_or atomic_xor
        atomic_inc atomic_dec atomic_add_f32 atomic_pk_add_f16 atomic_add_f64 atomic_min_f64
        atomic_max_f64 96 atomic_swap_x2 atomic_cmpswap_x2 atomic_add_x2 atomic_sub_x2
        atomic_smin_x2 atomic_umin_x2 atomic_smax_x2 atomic_umax_x2 atomic_and_x2 atomic_or_x2
        atomic_xor_x2 atomic_inc_x2 atomic_dec_x2"
    CACHE = "40 wbl2 invl2 62 wbinvl1 wbinvl1_vol 113 wbinvl1"
}

/// The relations between floats. A position has a bit for each outcome that makes its relation
/// true: less, equal, greater, unordered.
pub(crate) const RELATIONS: &str = "f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru";

/// The name of a vector comparison. These opcodes are regular: a type, then a relation.
pub(crate) fn comparison(opcode: usize) -> Option<String> {
    let writes_exec = |bit: usize| if opcode & bit == 0 { "cmp" } else { "cmpx" };
    let (relation, of) = match opcode {
        0x10..=0x15 => {
            let of = ["f32", "f64", "f16"][opcode >> 1 & 3];
            return Some(format!("{}_class_{of}", writes_exec(1)));
        }
        0x20..=0x7f => {
            (RELATIONS.split(' ').nth(opcode & 15)?, ["f16", "f32", "f64"][(opcode >> 5) - 1])
        }
        0xa0..=0xff => {
            let of = [["i16", "u16"], ["i32", "u32"], ["i64", "u64"]][(opcode >> 5) - 5];
            (["f", "lt", "eq", "le", "gt", "ne", "ge", "t"][opcode & 7], of[opcode >> 3 & 1])
        }
        _ => return None,
    };
    Some(format!("{}_{relation}_{of}", writes_exec(16)))
}
