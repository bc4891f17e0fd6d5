"use strict";Object.defineProperty(exports,Symbol.toStringTag,{value:`Module`});const e=require("./gate-B43F9yNm.js");function t(t){return e.Ti(t).replace(/[\ufffe\uffff]|\p{Cs}/gu,`\uFFFD`).replace(/[&<>"]/g,e=>`&#${e.charCodeAt(0)};`)}exports.renderJunit=function(n){let r=[...n.changes.map(t=>function(t,n){let r=t.decisions.slice(0,5).map(({ids:t,...n})=>{let[r,i]=e.c(n,1e3);return[t[0],r&&`- ${r}`,i&&`+ ${i}`].filter(Boolean).join(`
`)}),i=[e.Fn(t),e.Mn(t,n.base.name)].filter(Boolean).join(` \u00B7 `);return{name:`${t.id}: ${t.title}`,result:t.blocking?t.status===`confirmed`?`failure`:`error`:`skipped`,text:[i,...e.qn(t),...t.output?[t.output]:[],...r].join(`

`)}}(t,n)),...n.problems.map(e=>({name:`Could not decide`,result:`error`,text:e}))];if((n.verdict===`pass`||r.length===0)&&r.unshift({name:e.Rn(n)}),n.counts.uncompared>0){let t=`${e.Ci(n.counts.uncompared,`decision`)} not compared`;r.push({name:t,result:`skipped`,text:"The free text differs, and the config says `judge: false`."})}let i=e=>r.filter(t=>t.result===e).length,a=`tests="${r.length}" failures="${i(`failure`)}" errors="${i(`error`)}" skipped="${i(`skipped`)}"`,o=r.map(({name:e,result:r,text:i=``})=>{let a=r?`<${r} message="${t(e)}">${t(i)}</${r}>`:``;return`    <testcase classname="${t(n.config)}" name="${t(e)}">${a}</testcase>`});return`<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="replaygate" ${a} time="${n.seconds}">
${o.join(`
`)}
  </testsuite>
</testsuites>
`},exports.t=t;