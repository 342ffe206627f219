//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// This is in assembly because Go's compiler makes it twice as long. A frame of the
// commonest kind runs from "frame" to "nextFrame". Every other case jumps out and back.

#define FRAME  SI
#define LEFT   DI  // frames
#define TABLE  R8
#define NOW    R9
#define H      BX  // the headers, moved as in Go
#define S      DX  // the streak
#define M      CX  // its model
#define TAGS   R10 // until they have been compared
#define PLACE  R10
#define FROM   R11
#define TO     R12
#define NUMBER R13
#define FRONT  R14
#define T      R15 // scratch, like AX

// ETHER_TYPE compares the EtherType and the IP header's first byte with those of plain IPv4.
#define ETHER_TYPE \
	MOVL const_etherTypeAt(H), AX; \
	ANDL $0xffffff, AX;            \
	CMPL AX, $0x450008

// func takeLikeModels(audiences *rx.Table[Audience], frames *rx.Frame, count int, now int64) (taken, served int)
TEXT ·takeLikeModels(SB), NOSPLIT, $24-48
	MOVQ audiences+0(FP), TABLE
	MOVQ frames+8(FP), FRAME
	MOVQ count+16(FP), LEFT
	MOVQ now+24(FP), NOW
	MOVQ $0, served+40(FP)
	MOVQ $0, sharers-8(SP)

frame:
	TESTW $const_oddFlags, const_frameFlagsAt(FRAME)
	JNZ   done
	CMPL  const_frameLengthAt(FRAME), $const_leastFrame
	JB    done
	MOVQ  const_frameDataAt(FRAME), H
	XORL  TAGS, TAGS
	ETHER_TYPE
	JNE   tagged

lookUp:
	// As rx.Table.search does.
	MOVQ    $const_destinationBits, TO
	ANDQ    const_destinationAt(H), TO
	MOVQ    $const_tableSpread, T
	IMULQ   TO, T
	MOVBLZX const_tableShiftAt(TABLE), CX
	SHRQ    CX, T

entry:
	IMUL3Q $const_entrySize, T, AX
	ADDQ   const_tableEntriesAt(TABLE), AX
	CMPQ   (AX), TO
	JNE    nextEntry
	MOVQ   (const_entryValueAt+Audience_leg)(AX), S // a leg starts with its streak
	TESTQ  S, S
	JZ     shared

streak:
	MOVL const_frameLengthAt(FRAME), AX
	LEAQ streak_models(S), M
	CMPL AX, model_frameLength(M)
	JNE  otherModel

compare:
	// Ethernet, IP and UDP.
	CMPQ TAGS, model_tags(M)
	JNE  done
	MOVQ $const_ipBits, AX
	ANDQ const_ipLengthAt(H), AX
	CMPQ AX, model_ip(M)
	JNE  done
	MOVL const_sourceAt(H), AX
	CMPL AX, streak_source(S)
	JNE  done
	MOVQ $const_udpAndRTPBits, AX
	ANDQ const_udpLengthAt(H), AX
	CMPQ AX, model_udpAndRTP(M)
	JNE  done

	// RTP.
	MOVQ   const_stampAt(H), AX
	CMPQ   AX, streak_stampAndSSRC(S)
	JNE    done
	MOVQ   streak_number(S), NUMBER
	MOVL   const_rtpAt(H), AX
	BSWAPL AX
	SUBL   NUMBER, AX
	CMPW   AX, streak_sequenceLead(S)
	JNE    done
	CMPL   model_optional(M), $0
	JNE    optionalParts

rowHeader:
	MOVWLZX const_rowsAt(H), AX
	ROLW    $8, AX
	MOVL    const_placeAt(H), PLACE
	BSWAPL  PLACE
	CMPB    model_crosses(M), $0
	JNE     twoRows
	CMPL    PLACE, streak_place(S)
	JNE     done

rowsRead:
	// AX is the length of the pixels. They must not pass the end of their last row.
	CMPL AX, model_length(M)
	JNE  done
	ADDQ $const_plainHeaders, H // which is now the pixels
	ADDL model_width(M), PLACE
	CMPW PLACE, streak_rowWidth(S)
	JA   done
	JB   inRow
	ADDL streak_toNextRow(S), PLACE

inRow:
	MOVL streak_position(S), FROM
	MOVL model_groups(M), AX
	LEAL (FROM)(AX*1), TO
	CMPL TO, streak_modelsEnd(S)
	JGE  done
	MOVQ streak_front(S), FRONT
	CMPQ NUMBER, front_number(FRONT)
	JNE  repeat

	// It must extend the front, and the list must have room.
	CMPL    FROM, front_reach(FRONT)
	JNE     done
	CMPL    AX, front_appendable(FRONT)
	JG      done
	MOVQ    streak_list(S), T
	CMPQ    const_listCountAt(T), $const_listJobs
	JAE     done

	// As streak.extendFront does.
	INCQ NUMBER
	MOVQ NUMBER, front_number(FRONT)
	MOVL TO, front_reach(FRONT)
	MOVQ NOW, front_lastAt(FRONT)
	MOVL TO, streak_broughtTo(S)

	// As Cursor.Append does.
	IMUL3Q $const_jobSize, const_listCountAt(T), AX
	INCQ   const_listCountAt(T)
	ADDQ   AX, T
	MOVQ   streak_cursor(S), AX
	MOVL   TO, const_cursorPositionAt(AX)
	MOVQ   AX, const_jobCursorAt(T)
	MOVQ   H, const_jobSrcAt(T)
	MOVL   model_length(M), AX
	MOVQ   AX, const_jobLengthAt(T)

taken:
	MOVQ NUMBER, streak_number(S)
	MOVL FROM, streak_lastFrom(S)
	MOVL TO, streak_position(S)
	MOVL PLACE, streak_place(S)
	MOVQ NOW, streak_lastAt(S)
	CMPB streak_compares(S), $0
	JEQ  sampled

	// As sampler.add does.
	MOVWLZX (H), AX
	ADDL    AX, (streak_sampler+sampler_sum)(S)
	INCL    (streak_sampler+sampler_stretch+stretch_packets)(S)

sampled:
	CMPQ sharers-8(SP), $0
	JNE  served

nextFrame:
	ADDQ $const_frameSize, FRAME
	DECQ LEFT
	JNZ  frame

done:
	MOVQ count+16(FP), AX
	SUBQ LEFT, AX
	MOVQ AX, taken+32(FP)
	RET

repeat:
	// It must lie wholly behind the front.
	JG   done
	CMPL TO, front_reach(FRONT)
	JG   done
	INCQ NUMBER
	INCQ streak_repeats(S)
	JMP  taken

tagged:
	// What stands before the IP header will be compared with the model's tags. Zeros would pass for no tag.
	MOVL const_etherTypeAt(H), TAGS
	CMPW const_etherTypeAt(H), $0
	JEQ  done
	ADDQ $const_vlanTagSize, H
	ETHER_TYPE
	JEQ  lookUp
	MOVQ (const_etherTypeAt-const_vlanTagSize)(H), TAGS
	CMPW const_etherTypeAt(H), $0
	JEQ  done
	ADDQ $const_vlanTagSize, H
	ETHER_TYPE
	JEQ  lookUp
	JMP  done

nextEntry:
	CMPQ (AX), $0
	JEQ  done
	INCQ T
	CMPQ T, const_tableLengthAt(TABLE)
	JB   entry
	XORL T, T
	JMP  entry

otherModel:
	ADDQ $model__size, M
	CMPL AX, model_frameLength(M)
	JEQ  compare
	JMP  done

optionalParts:
	MOVL model_extensionAt(M), AX
	MOVL (H)(AX*1), AX
	CMPL AX, model_extension(M)
	JNE  done
	MOVL model_optional(M), AX
	ADDQ AX, H
	JMP  rowHeader

twoRows:
	// The first header has the rest of the row.
	XORL    $const_anotherRow, PLACE
	CMPL    PLACE, streak_place(S)
	JNE     done
	MOVWLZX streak_rowWidth(S), T
	SUBW    PLACE, T               // the pixels that are left in it
	LEAL    (PLACE)(T*1), TO       // the place of its end
	IMULL   streak_groupBytes(S), T
	MOVL    streak_groupWidth(S), FROM
	IMULL   AX, FROM
	CMPL    FROM, T
	JNE     done

	// The second has some pixels from the start of the next.
	ADDQ    $const_rowHeaderSize, H
	ADDL    streak_toNextRow(S), TO
	BSWAPL  TO
	CMPL    TO, const_placeAt(H)
	JNE     done
	MOVWLZX const_rowsAt(H), T
	ROLW    $8, T
	TESTL   T, T
	JZ      done
	ADDL    T, AX
	ADDL    streak_toNextRow(S), PLACE
	JMP     rowsRead

shared:
	// Each leg that shares the destination takes the frame in turn.
	MOVQ  (const_entryValueAt+Audience_sharers)(AX), AX
	TESTQ AX, AX
	JZ    done
	MOVQ  AX, sharers-8(SP)
	MOVQ  H, headers-16(SP)
	MOVQ  TAGS, tags-24(SP)
	MOVQ  (AX), AX
	MOVQ  (AX), S
	JMP   streak

served:
	INCQ served+40(FP)
	MOVQ served+40(FP), T
	MOVQ sharers-8(SP), AX
	CMPQ T, 8(AX)          // the slice's length
	JEQ  allServed
	MOVQ (AX), AX
	MOVQ (AX)(T*8), S
	MOVQ headers-16(SP), H
	MOVQ tags-24(SP), TAGS
	JMP  streak

allServed:
	MOVQ $0, served+40(FP)
	MOVQ $0, sharers-8(SP)
	JMP  nextFrame
